"""cluster-autoscaler's status: text up to 1.29 and YAML since, either of which may be cut short."""

import re
from datetime import UTC, datetime
from typing import Any

from whypending.ingest.decoding.shapes import Metadata, Shape
from whypending.ingest.decoding.yamls import YamlLoader
from whypending.ingest.json_paths import field
from whypending.ingest.redaction import redact_message
from whypending.model.kinds import AUTOSCALER_CONFIG_MAP
from whypending.model.records import GroupRecord

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?) ?(Z|[+-]\d\d:?\d\d)")
_IS_YAML = re.compile(r"^[ \t]*(?:autoscalerStatus|clusterWide|nodeGroups):", re.MULTILINE)
_FIELD = re.compile(
    r"\b(Cluster-wide|Name|Health|ScaleUp|ScaleDown|LastTransitionTime):[ \t]*+((?:(?!  +[A-Z]\w+:)[^\n])*+)"
)
_COUNT = re.compile(r"\b(\w++)=(\d{1,9})\b")


class _Data(Shape):
    status: str | None = None


class StatusConfigMap(Shape):
    metadata: Metadata
    data: _Data | None = None

    def records(self, cluster: str, seen_at: datetime | None, deleted: bool) -> list[GroupRecord]:
        """The status's records.

        `deleted` means that the autoscaler shut down cleanly, which deletes its status.
        """
        if self.metadata.name != AUTOSCALER_CONFIG_MAP or not self.data or not self.data.status:
            return []
        annotations = self.metadata.annotations
        updated = _time(annotations.status_updated) if annotations else None
        groups = decode_status(self.data.status, cluster, updated or seen_at)
        for group in groups:
            group.seen_at, group.deleted = seen_at, deleted
        # An autoscaler that is starting has not discovered its groups yet, so their number is unknown.
        if groups[0].name is None and groups[0].health != "Initializing":
            groups[0].node_groups = len(groups) - 1
        return groups


def decode_status(text: str, cluster: str, fallback_time: datetime | None) -> list[GroupRecord]:
    """A record for the cluster and one for each group. `fallback_time` is for a status without times."""
    header = re.search(r"(?:status at|^[ \t]*time:) (.*)", text, re.MULTILINE)
    at = _time(header[1]) if header else None
    at = at or max(filter(None, (_time(match[0]) for match in _TIME.finditer(text))), default=fallback_time)
    if at is None:
        raise ValueError("the autoscaler's status has no time")
    groups = _from_yaml(text, cluster, at) if _IS_YAML.search(text) else _from_text(text, cluster, at)
    if not groups:
        raise ValueError("the autoscaler's status is in neither of the known forms")
    return groups


def _time(value: object) -> datetime | None:
    match = _TIME.search(value) if isinstance(value, str) else None
    try:
        at = datetime.fromisoformat(f"{match[1]}T{match[2]}{match[3]}").astimezone(UTC) if match else None
    except (ValueError, OverflowError):
        return None
    return at if at and at.year > 1 else None


def _group(name: str | None, cluster: str, at: datetime) -> GroupRecord:
    name = name and redact_message(name)
    return GroupRecord(cluster=cluster, uid=f"~group/{name or ''}", name=name, observed_at=at)


def _from_text(text: str, cluster: str, at: datetime) -> list[GroupRecord]:
    groups: list[GroupRecord] = []
    section = ""
    for heading, value in _FIELD.findall(text):
        word = next(iter(value.split()), None)
        if heading == "Cluster-wide" or (heading == "Name" and word):
            groups.append(_group(word if heading == "Name" else None, cluster, at))
        elif not groups:
            # The text starts mid-status. Accept only the cluster's Health line, not a group's whose name is
            # cut off.
            if heading != "Health" or "cloudProviderTarget" in value:
                continue
            groups.append(_group(None, cluster, at))
        if heading == "Health":
            _add_text_health(groups[-1], word, {key: int(count) for key, count in _COUNT.findall(value)})
        elif heading == "ScaleUp":
            groups[-1].scale_up_status = word
        elif heading == "LastTransitionTime" and section == "ScaleUp":
            groups[-1].scale_up_changed_at = _time(value)
        elif heading == "LastTransitionTime" and section == "Health":
            groups[-1].health_changed_at = _time(value)
        section = heading
    if not groups and "status at" in text:
        groups.append(_group(None, cluster, at))
        groups[0].health = "Initializing" if "Initializing" in text else None
    return groups


def _add_text_health(group: GroupRecord, health: str | None, counts: dict[str, int]) -> None:
    group.health = health
    group.target = counts.get("cloudProviderTarget")
    group.min_size = counts.get("minSize")
    group.max_size = counts.get("maxSize")
    group.registered = counts.get("registered")
    group.ready = counts.get("ready")
    group.unready = counts.get("unready")
    group.not_started = counts.get("notStarted")
    group.long_unregistered = counts.get("longUnregistered")


def _from_yaml(text: str, cluster: str, at: datetime) -> list[GroupRecord]:
    status = YamlLoader().load(text).value
    if not isinstance(status, dict):
        return []
    groups = []
    if "clusterWide" in status or "autoscalerStatus" in status:
        groups.append(_yaml_group(status.get("clusterWide"), _group(None, cluster, at)))
        groups[0].message = _text(status, "message")
        if status.get("autoscalerStatus") == "Initializing":
            groups[0].health = "Initializing"
    listed = status.get("nodeGroups")
    for section in listed if isinstance(listed, list) else ():
        if name := _text(section, "name"):
            groups.append(_yaml_group(section, _group(name, cluster, at)))
    return groups


def _yaml_group(section: Any, group: GroupRecord) -> GroupRecord:
    # The status omits zero counts. A missing count is zero only if the section is complete, as `scaleUp`
    # shows.
    missing = 0 if field(section, "scaleUp") is not None else None

    def count(*path: str) -> int | None:
        value = field(section, "health", *path)
        return value if type(value) is int and 0 <= value < 2**31 else missing

    group.health = _text(section, "health", "status")
    group.health_changed_at = _time(field(section, "health", "lastTransitionTime"))
    if group.name:
        group.target, group.min_size = count("cloudProviderTarget"), count("minSize")
        group.max_size = count("maxSize")
    group.registered = count("nodeCounts", "registered", "total")
    group.ready = count("nodeCounts", "registered", "ready")
    group.unready = count("nodeCounts", "registered", "unready", "total")
    group.not_started = count("nodeCounts", "registered", "notStarted")
    group.unregistered = count("nodeCounts", "unregistered")
    group.long_unregistered = count("nodeCounts", "longUnregistered")
    group.scale_up_status = _text(section, "scaleUp", "status")
    group.scale_up_changed_at = _time(field(section, "scaleUp", "lastTransitionTime"))
    group.error_code = _text(section, "scaleUp", "backoffInfo", "errorCode")
    group.error_message = _text(section, "scaleUp", "backoffInfo", "errorMessage")
    return group


def _text(value: Any, *path: str) -> str | None:
    value = field(value, *path)
    return redact_message(str(value)) or None if isinstance(value, str | int) else None
