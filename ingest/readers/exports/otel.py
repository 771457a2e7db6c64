"""OpenTelemetry logs in OTLP JSON, from the `k8sobjects` and `k8s_events` receivers."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from whypending.ingest.decoding.dispatch import UNREADABLE
from whypending.ingest.decoding.shapes import Shape
from whypending.ingest.readers.times import parse_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WARN_SEVERITY = 13


class _Attribute(Shape):
    key: str = ""
    value: "_Value | None" = None


class _Attributes(Shape):
    values: tuple[_Attribute, ...] = ()


class _Values(Shape):
    values: "tuple[_Value, ...]" = ()


class _Value(Shape):
    string_value: str | None = None
    int_value: int | str | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: _Values | None = None
    kvlist_value: _Attributes | None = None


class _Log(Shape):
    time_unix_nano: int | str = 0
    observed_time_unix_nano: int | str = 0
    severity_text: str = ""
    severity_number: int | str = 0
    body: _Value | None = None
    attributes: tuple[_Attribute, ...] = ()


class _Scope(Shape):
    log_records: tuple[msgspec.Raw, ...] = ()


class _Resource(Shape):
    attributes: tuple[_Attribute, ...] = ()


class _ResourceLogs(Shape):
    resource: _Resource | None = None
    scope_logs: tuple[_Scope, ...] = ()


_LOG = msgspec.json.Decoder(_Log)


class Entry(NamedTuple):
    """What one log record holds."""

    # An object, a watch record, or the error that kept it from being read.
    value: Any
    cluster: object
    # When the `k8sobjects` receiver saw it.
    seen_at: datetime | None = None
    # One of a list that the receiver asked for. All of that list share `seen_at`.
    is_pulled: bool = False


def entries(raw: bytes) -> list[Entry]:
    """The log records of one element of `resourceLogs`."""
    logs = msgspec.json.decode(raw, type=_ResourceLogs)
    resource = _mapping(logs.resource.attributes) if logs.resource else {}
    return [_entry(log, resource) for scope in logs.scope_logs for log in scope.log_records]


def _entry(raw: msgspec.Raw, resource: dict[str, Any]) -> Entry:
    try:
        return _read_log(_LOG.decode(raw), resource)
    except UNREADABLE as error:
        return Entry(error, resource.get("k8s.cluster.name"))


def _read_log(log: _Log, resource: dict[str, Any]) -> Entry:
    attributes = resource | _mapping(log.attributes)
    body, cluster = _plain(log.body), attributes.get("k8s.cluster.name")
    if "k8s.event.reason" in attributes and not isinstance(body, dict):
        return Entry(_event(log, body, attributes), cluster)
    value = _object(body)
    seen_at = _moment(log.observed_time_unix_nano) or _moment(log.time_unix_nano)
    is_pulled = bool(seen_at) and "k8s.resource.name" in attributes and "object" not in value
    return Entry(value, cluster, seen_at, is_pulled)


def _object(body: Any) -> Any:
    if isinstance(body, str) and body.startswith("{"):
        return msgspec.json.decode(body)
    return body if isinstance(body, dict) else {}


def _event(log: _Log, message: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    is_warning = log.severity_text.lower().startswith("warn") or log.severity_number == _WARN_SEVERITY
    about = {key: attributes.get(f"k8s.object.{key}") for key in ("kind", "name", "uid")}
    return {
        "kind": "Event",
        "metadata": {"name": attributes.get("k8s.event.name"), "uid": attributes.get("k8s.event.uid")},
        "involvedObject": about
        | {
            "namespace": attributes.get("k8s.namespace.name"),
            "apiVersion": attributes.get("k8s.object.api_version"),
        },
        "type": "Warning" if is_warning else "Normal",
        "reason": attributes["k8s.event.reason"],
        "message": message,
        "count": attributes.get("k8s.event.count"),
        "reportingComponent": attributes.get("k8s.event.reporting_controller"),
        "firstTimestamp": _go_time(attributes.get("k8s.event.start_time")),
        "lastTimestamp": _moment(log.time_unix_nano) or _moment(log.observed_time_unix_nano),
    }


def _moment(nanoseconds: int | str) -> datetime | None:
    count = _integer(nanoseconds)
    return _EPOCH + timedelta(microseconds=count // 1000) if count else None


def _go_time(text: object) -> datetime | None:
    """Parse `2026-11-17 12:00:00 +0300 MSK`. The zone's name is dropped, since the offset is enough."""
    return parse_time(" ".join(str(text).split()[:3]))


def _integer(value: int | str) -> int:
    """OTLP writes 64-bit numbers as text."""
    try:
        return int(value)
    except ValueError:
        raise ValueError("a number is malformed") from None


def _mapping(attributes: tuple[_Attribute, ...]) -> dict[str, Any]:
    return {attribute.key: _plain(attribute.value) for attribute in attributes}


def _plain(value: _Value | None) -> Any:
    if value is None:
        return None
    if value.kvlist_value is not None:
        return _mapping(value.kvlist_value.values)
    if value.array_value is not None:
        return [_plain(each) for each in value.array_value.values]
    if value.int_value is not None:
        return _integer(value.int_value)
    if value.double_value is not None:
        return int(value.double_value) if value.double_value.is_integer() else value.double_value
    return value.bool_value if value.string_value is None else value.string_value
