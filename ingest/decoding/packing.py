"""Collections as the sorted text that records carry. See `model.records` for the forms."""

from collections.abc import Iterable, Mapping
from datetime import UTC
from functools import lru_cache

import msgspec

from whypending.ingest.decoding.shapes import Annotations, Condition, Scalar, Shape
from whypending.ingest.redaction import redact, redact_message, redact_value

CACHE_SIZE = 4096


class Taint(Shape):
    key: str | None = None
    value: Scalar = None
    effect: str | None = None
    # Set on tolerations only.
    operator: str | None = None


_PAIRS = msgspec.json.Decoder(dict[str, Scalar] | None)
_TAINTS = msgspec.json.Decoder(list[Taint] | None)
_ANNOTATION_KEYS = Annotations.__struct_encode_fields__


def as_text(value: Scalar) -> str:
    """A scalar as Kubernetes would have spelled it."""
    if isinstance(value, str):
        return value
    return "" if value is None else str(value).lower()


def pack_pairs(pairs: Mapping[str, Scalar] | None) -> str:
    return ",".join([_pair(key, pairs[key]) for key in sorted(pairs)]) if pairs else ""


@lru_cache(maxsize=4 * CACHE_SIZE, typed=True)
def _pair(key: str, value: Scalar) -> str:
    return f"{_escape(key)}={_escape(redact_value(key, as_text(value)))}"


def _escape(text: str) -> str:
    return text.replace(",", "%2C").replace("=", "%3D")


@lru_cache(maxsize=CACHE_SIZE)
def pairs_of(raw: bytes) -> str:
    return pack_pairs(_PAIRS.decode(raw))


def label_of(raw: bytes, key: str) -> str | None:
    return redact(as_text((_PAIRS.decode(raw) or {}).get(key))) or None


@lru_cache(maxsize=CACHE_SIZE)
def pack_annotations(annotations: Annotations | None) -> str:
    if annotations is None:
        return ""
    values = zip(_ANNOTATION_KEYS, msgspec.structs.astuple(annotations), strict=True)
    return pack_pairs({key: value for key, value in values if value is not None})


@lru_cache(maxsize=CACHE_SIZE)
def taints_of(raw: bytes) -> str:
    return ",".join(sorted({_taint(taint, with_value=True) for taint in _TAINTS.decode(raw) or ()}))


@lru_cache(maxsize=CACHE_SIZE)
def tolerations_of(raw: bytes) -> str:
    tolerations = _TAINTS.decode(raw) or ()
    return ",".join(
        sorted({_taint(each, each.operator != "Exists" and bool(each.key)) for each in tolerations})
    )


def _taint(taint: Taint, with_value: bool) -> str:
    sign = {"Gt": ">", "Lt": "<"}.get(taint.operator or "", "=")
    value = f"{sign}{redact(as_text(taint.value))}" if with_value else ""
    return f"{taint.key or ''}{value}:{taint.effect or ''}"


def pack_conditions(conditions: Iterable[Condition] | None) -> str:
    return "\n".join(sorted(map(_condition, conditions or ())))


def _condition(condition: Condition) -> str:
    at = condition.last_transition_time
    fields = (
        condition.type,
        "" if condition.status is None else str(condition.status),
        redact_message(condition.reason or ""),
        at.astimezone(UTC).isoformat().replace("+00:00", "Z") if at else "",
        redact_message(condition.message or ""),
    )
    return "\t".join([" ".join(text.split()) for text in fields])
