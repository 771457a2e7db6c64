"""Reads the text of a user's file, however it was saved."""

import codecs
import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any


def decode(blocks: Iterable[bytes], errors: str = "replace") -> Iterator[str]:
    """The text in UTF-8, UTF-16 or UTF-32 bytes, without its byte-order mark."""
    blocks = iter(blocks)
    first = next(blocks, b"")
    return codecs.iterdecode(chain([first], blocks), json.detect_encoding(first), errors)


def text_of(content: bytes) -> str:
    """For a file in which a wrong character would change the meaning. Raises `UnicodeError`."""
    return "".join(decode([content], "strict"))


def parse_toml(text: str) -> dict[str, Any]:
    """Text copied from a web page has no-break spaces, which TOML refuses and a pattern would never match."""
    return tomllib.loads(re.sub("\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " "))
