"""The keys that the settings have and the values that each takes, all read from their structs."""

import difflib
import json
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin

import msgspec
from msgspec import inspect

from whypending.model.settings.base import INTERNAL_FIELDS, Section
from whypending.model.settings.durations import parse_seconds

Key = tuple[str, ...]


def fields_of(section: type[Section]) -> dict[str, Any]:
    fields = msgspec.structs.fields(section)
    return {field.name: field.type for field in fields if field.name not in INTERNAL_FIELDS}


def is_section(annotation: Any) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Section)


def section_by_name(annotation: Any) -> type[Section] | None:
    """The section in a table such as `[clusters.NAME]`, whose keys the user chooses."""
    inner = get_args(annotation)[1] if get_origin(annotation) is dict else None
    return inner if is_section(inner) else None


def leaves(section: type[Section], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every key that holds a value, with its type."""
    for name, annotation in fields_of(section).items():
        if is_section(annotation):
            yield from leaves(annotation, (*above, name))
        else:
            yield (*above, name), annotation


def nearest(name: str, known: Iterable[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), 1, cutoff)), None)


def convert(name: str, value: object, annotation: Any) -> object:
    """The value in the key's type, from text if need be. The `ValueError` never repeats the value."""
    kind = inspect.type_info(annotation)
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    if isinstance(value, str):
        value = _from_text(name, value, kind)
    try:
        return msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(_expectation(kind, value, str(error))) from None


def _from_text(name: str, text: str, kind: inspect.Type) -> object:
    match kind:
        case inspect.FloatType() | inspect.IntType() if name.endswith("_seconds"):
            return parse_seconds(text)
        case inspect.VarTupleType() | inspect.ListType():
            return [item.strip() for item in text.split(",") if item.strip()]
        case inspect.BoolType():
            word = text.strip().lower()
            return {"yes": True, "on": True, "no": False, "off": False}.get(word, word)
        case inspect.LiteralType(values=choices):
            return {str(choice).lower(): choice for choice in choices}.get(text.strip().lower(), text)
        case inspect.FloatType() | inspect.IntType():
            return text.strip()
        case inspect.DictType():
            return parse_table(text)
    return text


def parse_table(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("expected a table, which in a variable is a JSON object") from None


def _expectation(kind: inspect.Type, value: object, complaint: str) -> str:
    match kind:
        case inspect.LiteralType(values=choices):
            return f"expected one of {', '.join(map(str, choices))}"
        case inspect.BoolType():
            return "expected true or false"
        case inspect.StrType() if not isinstance(value, str):
            return "expected text, in quotes"
        case inspect.IntType() | inspect.FloatType():
            bounds = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            limits = " and ".join(
                f"{word} {bound:,.10g}" for word, bound in bounds.items() if bound is not None
            )
            return f"expected a {'whole ' * isinstance(kind, inspect.IntType)}number {limits}".rstrip()
    return complaint[0].lower() + complaint[1:]
