"""Splits `kubectl describe` output into sections.

Pastes often lose their indentation, so sections are found by name and order. Indentation can only rule one
out.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from whypending.ingest.readers import limits
from whypending.ingest.readers.times import parse_time
from whypending.model.quantities import parse_quantity


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split("|"))


_TEMPLATE_KEYS = _names(
    "Init Containers|Containers|Volumes|Node-Selectors|Tolerations|Topology Spread Constraints"
)
# These also occur within a container, a volume or a condition.
_EARLY_KEYS = _names(
    "Name|Namespace|Status|Reason|Message|Type|Labels|Annotations|StorageClass|Selector|Kind"
)
_TOP_KEYS = (
    _TEMPLATE_KEYS
    | _EARLY_KEYS
    | _names(
        "Priority|Priority Class Name|PriorityClassName|Runtime Class Name|Service Account|Node"
        "|Start Time|IP|IPs|Termination Grace Period|SeccompProfile|Controlled By|NominatedNodeName"
        "|Resources|Ephemeral Containers|Readiness Gates|Conditions|QoS Class|SchedulingGates|Roles"
        "|CreationTimestamp|Taints|Unschedulable|Lease|Addresses|Capacity|Allocatable|System Info|PodCIDR"
        "|PodCIDRs|ProviderID|Non-terminated Pods|Allocated resources|Parallelism|Completions|Suspend"
        "|Backoff Limit|Pods Statuses|Pods Status|Pod Template|Volume|Finalizers|Access Modes|VolumeMode"
        "|Used By|Mounted By|Reclaim Policy|Replicas|StrategyType|Schedule|Endpoints|Session Affinity"
        "|IsDefaultClass|Provisioner|Parameters|VolumeBindingMode|Reference|Node-Selector"
        "|Desired Number of Nodes Scheduled|Number of Nodes Scheduled with Available Pods|OldReplicaSets"
        "|NewReplicaSet|API Version|Metadata|Spec|Completion Mode|Completed At|Duration"
        "|Update Strategy|Scopes"
    )
)
CONTAINER_KEYS = _names(
    "Container ID|Image|Image ID|Port|Ports|Host Port|Host Ports|Command|Args|State|Last State|Ready"
    "|Restart Count|Limits|Requests|Liveness|Readiness|Startup|Environment|Environment Variables from"
    "|Mounts|Devices"
)
_STATE_KEYS = _names("Exit Code|Started|Finished|Signal")
# From the status of a custom resource.
_STATUS_KEYS = _names(
    "Admission|Admission Checks|Last Transition Time|Observed Generation|Requeue State|Resource Requests"
    "|Current Nodes|Queued Nodes|In Progress"
)
_VERBATIM_KEYS = _names("Command|Args|Environment|Message|Annotations")
_KNOWN_KEYS = _TOP_KEYS | CONTAINER_KEYS | _STATE_KEYS | _STATUS_KEYS
_AFTER_NAME = _names("Namespace|Roles|Role|Labels|Priority|Node|Status|IsDefaultClass|Selector|Start Time")
_FIELD = re.compile(r"\s*+([A-Za-z][\w ./-]{0,300}+):(?:\s++(.*)|$)")
# `grep -A` prints `--` where it has left lines out.
_ELISION = re.compile(r"\s*+(?:[\[(<]?(?:\.{2,}+|\u2026|snip|truncated)[\])>]?|--)\s*$")
_VALUE_INDENT = 6
_NOTHING = ("", "<none>", "<unset>", "<nil>")


class Field(NamedTuple):
    key: str
    value: str


def parse_field(line: str) -> Field:
    """The key is empty on a line that is not `key: value`."""
    match = _FIELD.match(line)
    return Field(match[1], (match[2] or "").strip()) if match else Field("", line.strip())


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def block_limit(lines: list[str], start: int) -> int:
    return min(len(lines), start + limits.MAX_BLOCK_LINES)


def is_elision(line: str) -> bool:
    return bool(_ELISION.match(line))


def starts_description(lines: list[str], index: int) -> bool:
    if parse_field(lines[index]).key != "Name":
        return False
    following = (
        parse_field(line).key
        for line in lines[index + 1 : index + 5]
        if line.strip() and not is_elision(line)
    )
    return next(following, "") in _AFTER_NAME


def starts_fragment(line: str) -> bool:
    """Whether this is a line from the middle of a description whose head is cut off."""
    key, value = parse_field(line)
    # `Unschedulable:` is a node's field, but it is also the reason printed before a scheduler's message.
    return value in ("true", "false") if key == "Unschedulable" else key in _KNOWN_KEYS


def is_within_container(lines: list[str], index: int) -> bool:
    """Whether this is a line of a container's command or environment, whose heading is cut off."""
    if indent_of(lines[index]) < _VALUE_INDENT:
        return False
    return any(parse_field(line).key in CONTAINER_KEYS for line in lines[index + 1 : index + 20])


def description_end(lines: list[str], start: int, is_boundary: Callable[[str], bool]) -> int:
    """The index after the last line of the description that starts here, less its events."""
    margin = min(indent_of(line) for line in lines[start : start + 2] if line.strip())
    end, is_attached, last_key = start + 1, True, ""
    for index in range(start + 1, block_limit(lines, start)):
        line, key = lines[index], parse_field(lines[index]).key
        if not line.strip():
            is_attached = False
            continue
        is_nested = indent_of(line) > margin + 2
        if not is_nested and (key == "Events" or starts_description(lines, index)):
            return index
        # A command, a variable or a message can contain any text, even a kubectl command, so it ends nothing.
        is_verbatim = last_key in _VERBATIM_KEYS and (is_nested or line.lstrip().startswith("kubectl"))
        if not is_verbatim and key not in _KNOWN_KEYS and is_boundary(line):
            break
        last_key = key if key in _KNOWN_KEYS else last_key
        is_sentence = indent_of(line) <= margin and len(line.split()) > 4 and "op=" not in line
        is_attached = is_attached and (not is_sentence or last_key in _VERBATIM_KEYS | CONTAINER_KEYS)
        if is_attached or is_nested or key in _KNOWN_KEYS:
            end, is_attached = index + 1, True
    return end


class Description:
    """Each top-level key with its lines: the value beside it first, then those below."""

    def __init__(self, lines: list[str]) -> None:
        self.printed = lines
        self.sections: dict[str, list[str]] = {}
        fields = [parse_field(line) for line in lines]
        indents = [
            indent_of(line) for line, field in zip(lines, fields, strict=True) if field.key in _TOP_KEYS
        ]
        # Ignore the first line's indentation, which copying often removes.
        margin = min(indents[1:] or indents or [0])
        current = (
            self.sections.setdefault("Containers", [""])
            if fields[0].key in CONTAINER_KEYS | _STATE_KEYS
            else []
        )
        for line, field in zip(lines, fields, strict=True):
            if self._opens(field.key, indent_of(line) - margin):
                current = self.sections[field.key] = [field.value]
            else:
                current.append(line)

    def _opens(self, key: str, indent: int) -> bool:
        if key not in _TOP_KEYS or key in self.sections or ("Spec" in self.sections and indent > 0):
            return False
        if key in _EARLY_KEYS and not self.sections.keys().isdisjoint(
            ("Init Containers", "Containers", "Volumes", "Conditions")
        ):
            return False
        return indent <= 0 or (key in _TEMPLATE_KEYS and "Pod Template" in self.sections)

    def __contains__(self, key: str) -> bool:
        return key in self.sections

    def lines(self, key: str) -> list[str]:
        lines = (line.strip() for line in self.sections.get(key, ()) if not is_elision(line))
        return [line for line in lines if line not in _NOTHING]

    def is_whole(self, key: str) -> bool:
        """Whether the section is there, with nothing left out of it."""
        return key in self.sections and not any(map(is_elision, self.sections[key]))

    def value(self, key: str) -> str | None:
        value = self.sections.get(key, [""])[0]
        return None if value in _NOTHING else value

    def word(self, key: str) -> str | None:
        return next(iter((self.value(key) or "").split()), None)

    def number(self, key: str) -> int | None:
        return integer(self.word(key))

    def time(self, key: str) -> datetime | None:
        return moment(self.value(key))

    def pairs(self, key: str) -> dict[str, str]:
        """Labels and selectors, whether one a line or joined by commas."""
        items = (item.partition("=") for line in self.lines(key) for item in re.split(r"[,\s]+", line))
        return {name: value for name, sign, value in items if name and sign}

    def fields(self, key: str) -> dict[str, str]:
        return {field.key: field.value for field in map(parse_field, self.lines(key)) if field.key}


def integer(text: str | None) -> int | None:
    number = int(text) if text and re.fullmatch(r"-?\d{1,10}", text) else None
    return number if number is not None and abs(number) < 2**31 else None


def moment(text: str | None) -> datetime | None:
    try:
        return parse_time(text[:80]) if text else None
    except ValueError:
        return None


def is_quantity(text: str) -> bool:
    try:
        parse_quantity(text[:80])
    except ValueError:
        return False
    return True
