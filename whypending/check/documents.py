"""A manifest's text as documents. No error quotes the text, which may hold secrets."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from whypending.ingest.decoding.yamls import YamlLoader
from whypending.ingest.readers import Tally
from whypending.ingest.readers.sources import open_streams
from whypending.ingest.readers.text.cleaning import FENCE, clean
from whypending.model.errors import InputError

MAX_BYTES = 8 << 20
_SUFFIXES = (".yaml", ".yml", ".json")
_BOUNDARY = re.compile(rf"(?:---|\.\.\.)(?:\s|$)|{FENCE}")
_PLACEHOLDER = re.compile(r"(?m)^[^#\n]*?\{\{")
_OF_HELM = re.compile(r"\{\{[^{}]*?(?:\.(?:Values|Release|Chart)\.|include \\\")")
_RENDER = "this is a template. Render it first, as in: helm template CHART | whypending check -"


class Document(NamedTuple):
    place: str
    value: dict[str, Any]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def require_rendered(self) -> None:
        """Rejects an unrendered Helm template.

        A placeholder in quotes parses as YAML, so the parser misses it.
        """
        if _OF_HELM.search(json.dumps(self.value)):
            raise self.error(_RENDER)


def of_files(path: str) -> Iterator[Document]:
    """The documents in a file, in a folder, or on standard input for `-`."""
    for stream in open_streams([path], Tally()):
        if not stream.is_member or stream.name.endswith(_SUFFIXES):
            text = stream.read(MAX_BYTES + 1).decode(errors="replace")
            if stream.fault:
                raise InputError(f"Cannot read {stream.name}: {stream.fault}.")
            yield from of_text(text, stream.name)


def of_text(text: str, source: str) -> Iterator[Document]:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB. Check its parts.")
    lines, loader = clean(text), YamlLoader()
    # If the text has Markdown code fences, read only what is inside them.
    is_fenced, has_fences = False, FENCE in lines
    for is_boundary, run in groupby(enumerate(lines, 1), key=lambda it: bool(_BOUNDARY.match(it[1]))):
        numbers, part = zip(*run, strict=True)
        if is_boundary:
            is_fenced ^= bool(part.count(FENCE) % 2)
        elif is_fenced or not has_fences:
            for line, value in _values("\n".join(part), source, numbers[0], loader):
                yield from _objects(value, f"{source}, line {line}")


def _values(text: str, source: str, first: int, loader: YamlLoader) -> Iterator[tuple[int, Any]]:
    def line_at(offset: int) -> int:
        return first + text.count("\n", 0, offset)

    if not (content := re.search(r"(?m)^ *[^#\s]", text)):
        return
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        yield from _json_values(text, source, first)
        return
    document = loader.load(text + "\n")
    kinds = list(re.finditer(r"(?m)^kind:", text))
    is_unreadable = document.broken_at is not None or _has_odd_key(document.value)
    if is_unreadable and (placeholder := _PLACEHOLDER.search(text)):
        raise InputError(f"{source}, line {line_at(placeholder.end())}: {_RENDER}")
    if document.broken_at is not None:
        raise InputError(
            f"{source}, line {first + document.broken_at}: this is not YAML. Check the indentation and the "
            "quotes there and on the line before."
        )
    if kinds[1:]:
        raise InputError(f"{source}, line {line_at(kinds[1].start())}: a second object. Put --- before it.")
    yield line_at(content.start()), document.value


def _has_odd_key(value: Any) -> bool:
    """Detects a `{{ name }}` placeholder.

    YAML reads it as a mapping used as a key, which the loader turns into an empty key.
    """
    if isinstance(value, dict):
        return "" in value or any(map(_has_odd_key, value.values()))
    return isinstance(value, list) and any(map(_has_odd_key, value))


def _json_values(text: str, source: str, first: int) -> Iterator[tuple[int, Any]]:
    decoder, offset, line = json.JSONDecoder(), 0, first
    while start := re.compile(r"\S").search(text, offset):
        line += text.count("\n", offset, start.start())
        try:
            value, offset = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            at = first + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            raise InputError(
                f"{source}, line {at}: this is not JSON. Check the commas, quotes and brackets there."
            ) from None
        yield line, value
        line += text.count("\n", start.start(), offset)


def _objects(value: Any, place: str) -> Iterator[Document]:
    items = (
        value.get("items") if isinstance(value, dict) and str(value.get("kind")).endswith("List") else value
    )
    if isinstance(items, list):
        for number, item in enumerate(items, 1):
            yield from _objects(item, f"{place}, item {number}")
    elif isinstance(value, dict) and isinstance(value.get("kind"), str):
        yield Document(place, value)
    elif value is not None:
        raise InputError(f"{place}: this has no `kind`. Pass Kubernetes objects, as for kubectl apply.")
