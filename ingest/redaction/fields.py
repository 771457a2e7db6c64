"""Redacts records that exist already: ones read from a file of records, or stored by an earlier version.

The packed forms are described in `model.records`. Each is taken apart first, so that a mask never
swallows a separator, and each part is redacted as `ingest.decoding` redacts it.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from operator import attrgetter

import msgspec

from whypending.ingest.redaction.text import redact, redact_message, redact_tail, redact_value
from whypending.model.records import Record, group_by_type

# A comma ends a taint only after its effect, since a value read from a file is not validated.
_TAINT = re.compile(r"(?<![^,])([^,=:]*+=)(.*?)(:[A-Za-z]*+(?=,|\Z)|\Z)", re.DOTALL)
_EXPRESSION = re.compile(r"([^ =]++) (\w++) (.++)", re.DOTALL)
_CONDITION_FIELDS = 5


def _pairs(packed: str) -> str:
    return ",".join(map(_pair, packed.split(",")))


@lru_cache(maxsize=16384)
def _pair(pair: str) -> str:
    key, sign, escaped = pair.partition("=")
    if not sign:
        return redact(pair)
    return f"{key}={_escaped(escaped, partial(redact_value, key))}"


def _counted(packed: str) -> str:
    """Redact `text=count` pairs, in which the key is the free text."""
    pairs = (pair.partition("=") for pair in packed.split(","))
    return ",".join(_escaped(key, redact_message) + sign + redact(count) for key, sign, count in pairs)


def _escaped(escaped: str, redact_text: Callable[[str], str]) -> str:
    text = escaped.replace("%2C", ",").replace("%3D", "=")
    redacted = redact_text(text)
    return escaped if redacted == text else redacted.replace(",", "%2C").replace("=", "%3D")


def _lines(packed: str) -> str:
    return "\n".join(map(redact_message, packed.split("\n")))


def _items(packed: str) -> str:
    return ",".join(map(redact_message, packed.split(",")))


def _taints(packed: str) -> str:
    return _TAINT.sub(lambda taint: taint[1] + redact(taint[2]) + taint[3], packed)


def _affinity(packed: str) -> str:
    return ";".join(",".join(map(_requirement, term.split(","))) for term in packed.split(";"))


def _requirement(requirement: str) -> str:
    if not (expression := _EXPRESSION.fullmatch(requirement)):
        return _pair(requirement)
    key, operator, values = expression.groups()
    return f"{key} {operator} {'|'.join(redact_value(key, value) for value in values.split('|'))}"


def _topology_rules(packed: str) -> str:
    rules = (line.rpartition("\t") for line in packed.split("\n"))
    return "\n".join(head + tab + _affinity(selector) for head, tab, selector in rules)


def _conditions(packed: str) -> str:
    lines = (line.split("\t", _CONDITION_FIELDS - 1) for line in packed.split("\n"))
    return "\n".join("\t".join(map(redact_message, fields)) for fields in lines)


_MESSAGES = (
    "message", "scheduled_message", "disruption_message", "waiting_message", "ready_message", "error_message",
    "reason", "error_code", "health", "scale_up_status", "component", "image", "instance_type", "queue",
    "source", "position", "error", "excerpt",
)  # fmt: skip

# For each field that can hold free text or a label's value: its stored value to its redacted value.
# Fields that identify an object are left out, since records are joined by them.
REDACTED_FIELDS: Mapping[str, Callable[[str], str]] = {
    **dict.fromkeys(_MESSAGES, redact_message),
    "exit_message": redact_tail,
    **dict.fromkeys(("labels", "annotations", "selector", "details", "managers"), _pairs),
    "images": _items,
    **dict.fromkeys(("device_types", "device_models"), _counted),
    "device_selectors": _lines,
    **dict.fromkeys(("taints", "startup_taints", "tolerations"), _taints),
    **dict.fromkeys(("affinity", "requirements"), _affinity),
    "topology_rules": _topology_rules,
    **dict.fromkeys(("conditions", "group_conditions"), _conditions),
}


def redact_records(records: list[Record]) -> list[Record]:
    """The records with `REDACTED_FIELDS` applied. One that changes is copied, and the input is left alone."""
    changes: dict[str, dict[str, str]] = {}
    for record_type, alike in group_by_type(records).items():
        for field in _fields_of(record_type):
            # Values repeat a great deal, so each distinct one is redacted once.
            for old in set(map(attrgetter(field), alike)):
                if old and (new := REDACTED_FIELDS[field](old)) != old:
                    changes.setdefault(field, {})[old] = new
    return [_changed(record, changes) for record in records] if changes else list(records)


def _changed(record: Record, changes: Mapping[str, Mapping[str, str]]) -> Record:
    new = {field: news[old] for field, news in changes.items() if (old := getattr(record, field, "")) in news}
    return msgspec.structs.replace(record, **new) if new else record


def _fields_of(record_type: type[Record]) -> list[str]:
    return [field for field in record_type.__struct_fields__ if field in REDACTED_FIELDS]


def redact_json(record: str) -> str | None:
    """A record of any version. A newer one may have free text in any field, so all are redacted."""
    try:
        fields = msgspec.json.decode(record)
        redacted = _redacted("", fields)
        return record if redacted == fields else msgspec.json.encode(redacted).decode()
    except RecursionError:
        return None


def _redacted(field: str, value: object) -> object:
    match value:
        case str():
            return REDACTED_FIELDS[field](value) if field in REDACTED_FIELDS else redact_value(field, value)
        case dict():
            return {name: _redacted(name, inner) for name, inner in value.items()}
        case list():
            return [_redacted(field, inner) for inner in value]
    return value
