"""Looks into a JSON object without decoding more of it than is asked for."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from whypending.ingest.decoding.dispatch import UNREADABLE

ABSENT = Raw()

_MEMBERS = msgspec.json.Decoder(dict[str, Raw])


def members_of(raw: bytes | Raw) -> dict[str, Raw]:
    """The members of a JSON object, undecoded. Empty if the value is not an object."""
    try:
        return _MEMBERS.decode(raw)
    except UNREADABLE:
        return {}


def value_of(members: Mapping[str, Raw], key: str, expected: Any = str) -> Any:
    """`None` if the member is missing or of another type."""
    try:
        return msgspec.json.decode(members.get(key, ABSENT), type=expected)
    except UNREADABLE:
        return None
