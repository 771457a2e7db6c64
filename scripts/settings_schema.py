"""The program's settings as JSON Schema, read from their structs."""

import re
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from msgspec import inspect

from whypending.ingest.kafka.configuring import client_config
from whypending.model.errors import ConfigError
from whypending.model.providers import PROVIDERS
from whypending.model.settings import KafkaSettings, Settings
from whypending.model.settings.base import INTERNAL_FIELDS
from whypending.model.settings.report import TargetSettings

Schema = dict[str, Any]

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TEXT_LIMITS = {"pattern": "pattern", "min_length": "minLength", "max_length": "maxLength"}
_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_AMOUNT = r"[0-9]{1,12}(\.[0-9]{1,9})?"
_DURATION = rf"{_AMOUNT}|({_AMOUNT} ?[smhdwSMHDW] ?)+"
_BROKER = r"([\w.-]+|\[[\w:.%]+\])(:[0-9]{1,5})?"


def typed() -> Schema:
    """The schema with each value's real type. The chart's templates use it to convert text and check it."""
    schema = _describe(inspect.type_info(Settings), "")
    _add_rules(schema)
    return schema


def as_written(schema: Schema) -> Schema:
    """Widens `typed` to all that the program accepts: any value may be text, or null to leave it unset."""
    if "enum" in schema:
        text = {"type": "string", "pattern": _padded("|".join(map(_any_case, schema["enum"])))}
        return {"anyOf": [{"enum": [*schema["enum"], None]}, text]}
    if "type" not in schema:
        return schema
    wide = {key: value for key, value in schema.items() if key not in ("format", "default")}
    for group in ("properties", "patternProperties"):
        if group in schema:
            wide[group] = {name: as_written(inner) for name, inner in schema[group].items()}
    if isinstance(schema.get("additionalProperties"), dict):
        wide["additionalProperties"] = as_written(schema["additionalProperties"])
    wide["type"] = list(dict.fromkeys([schema["type"], "string", "null"]))
    match schema["type"]:
        case "boolean":
            words = "|".join(map(_any_case, ("true", "false", "yes", "no", "on", "off", "1", "0")))
            return {
                "anyOf": [{"enum": [True, False, 1, 0, None]}, {"type": "string", "pattern": _padded(words)}]
            }
        case "integer" | "number":
            wide["pattern"] = _padded(_DURATION if schema.get("format") == "duration" else _NUMBER)
        case "object" if schema.get("format") == "json":
            wide["pattern"] = r"^\s*\{"
        case "object":
            wide["type"] = ["object", "null"]
    return wide


def _describe(kind: inspect.Type, name: str) -> Schema:
    match kind:
        case inspect.UnionType():
            return _describe(kind.types[0], name)
        case inspect.StructType():
            fields = [field for field in kind.fields if field.name not in INTERNAL_FIELDS]
            properties = {field.name: _describe(field.type, field.name) for field in fields}
            return {"type": "object", "additionalProperties": False, "properties": properties}
        case inspect.DictType():
            return {
                "type": "object",
                "format": "json",
                "additionalProperties": _describe(kind.value_type, ""),
            }
        case inspect.VarTupleType():
            return {"type": "array", "items": _describe(kind.item_type, "")}
        case inspect.LiteralType():
            return {"enum": list(kind.values)}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.IntType() | inspect.FloatType():
            number = {"type": "integer" if isinstance(kind, inspect.IntType) else "number"}
            return (
                number
                | _limits(kind, _BOUNDS)
                | ({"format": "duration"} if name.endswith("_seconds") else {})
            )
        case inspect.StrType():
            return {"type": "string"} | _limits(kind, _TEXT_LIMITS)
        case inspect.AnyType():
            return {}
    raise TypeError(f"The setting {name} has a type that the chart's schema does not know: {kind}")


def _limits(kind: inspect.Type, keywords: dict[str, str]) -> Schema:
    return {word: limit for field, word in keywords.items() if (limit := getattr(kind, field)) is not None}


def _add_rules(schema: Schema) -> None:
    """Add the rules that the program checks in code. Those about two values are in `_checks.tpl`."""
    kafka, report, retention = (
        schema["properties"][it]["properties"] for it in ("kafka", "report", "retention")
    )
    kafka["shard"]["pattern"] = r"^(\s*[0-9]+\s*/\s*[0-9]+\s*)?$"
    kafka["brokers"]["pattern"] = rf"^[\s,]*({_BROKER}([\s,]+|$))*$"
    names = "|".join(name.replace("_", "[._]") for name in _client_settings())
    kafka["client"] |= {"additionalProperties": False, "patternProperties": {f"^({names})$": {}}}
    for name, days in retention.items():
        days["default"] = getattr(Settings().retention, name)

    target = report["targets"]["additionalProperties"]["properties"]
    target["percent"]["minimum"] = 1
    for name in TargetSettings.NARROWING:
        # In JSON Schema `\w` matches only ASCII, so all other characters are allowed explicitly.
        target[name]["pattern"] = r"^([\w.:/@+ -]|[^\x00-\x7f])*$"

    # The struct allows a table of prices under any key, but the program only under a cloud or `spot`.
    price = report["prices"]["additionalProperties"]
    by_chip = {"type": "object", "additionalProperties": price}
    spot = {f"^{_any_case('spot')}$": by_chip}
    clouds = "|".join(map(_any_case, [*PROVIDERS, "other"]))
    report["prices"]["patternProperties"] = spot | {f"^({clouds})$": by_chip | {"patternProperties": spot}}


def _client_settings() -> list[str]:
    """Those of kafka-python's settings that `[kafka.client]` takes."""

    def is_taken(name: str) -> bool:
        try:
            client_config(KafkaSettings(brokers="kafka", client={name: None}), KafkaConsumer)
        except ConfigError:
            return False
        return True

    clients = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
    return sorted(filter(is_taken, {name for client in clients for name in client.DEFAULT_CONFIG}))


def _any_case(word: str) -> str:
    """A pattern that ignores case, for which JSON Schema has no flag."""
    return re.sub("[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", word)


def _padded(pattern: str) -> str:
    return rf"^\s*({pattern})\s*$"
