"""A described pod or pod template as the JSON that it was printed from, as far as the text says."""

import re

from whypending.ingest.readers.signs import Json
from whypending.ingest.readers.text.pod_lists import UNNAMED_GATES
from whypending.ingest.readers.text.sections import (
    CONTAINER_KEYS,
    Description,
    Field,
    integer,
    is_quantity,
    moment,
    parse_field,
)
from whypending.model.records import PodRecord

_TOLERATION = re.compile(
    r"(?P<key>[\w./-]*+)(?:=(?P<value>[^\s:]*+))?(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?"
)
_SPREAD = re.compile(r"(\S+):(\w++) when max skew \d++ is exceeded(?: for selector (\S++))?")
_PHASES = ("Pending", "Running", "Succeeded", "Failed", "Unknown")
_STATES = {"State": "state", "Last State": "lastState"}
_TIMES = {"Started": "startedAt", "Finished": "finishedAt"}


class _Container:
    def __init__(self, name: str | None) -> None:
        self.spec: Json = {"resources": {}}
        self.status: Json = {"name": name}
        self._section = ""
        self._state: Json = {}
        self._message: list[str] | None = None

    def is_in_message(self, field: Field) -> bool:
        """Whether a line is still part of a termination message.

        That can hold any text, and ends at `Exit Code`.
        """
        return self._message is not None and field.key not in (
            "Exit Code",
            "Last State",
            "Ready",
            "Restart Count",
        )

    def add(self, field: Field, line: str) -> None:
        key, value = field
        if self._message is not None:
            if self.is_in_message(field):
                self._message.append(line)
                return
            self.close()
        if key in CONTAINER_KEYS:
            self._open(key, value)
        elif self._section in ("Limits", "Requests"):
            if key and is_quantity(value):
                self.spec["resources"].setdefault(self._section.lower(), {})[key] = value
        elif self._section in _STATES:
            self._add_to_state(key, value)

    def close(self) -> None:
        if self._message is not None:
            self._state["message"], self._message = "\n".join(self._message).strip(), None

    def _open(self, key: str, value: str) -> None:
        self._section = key
        if key in _STATES:
            self._state = {}
            self.status[_STATES[key]] = {value.lower(): self._state}
        elif key == "Image":
            self.spec.setdefault("image", value or None)
        elif key == "Ready":
            self.status["ready"] = value == "True"
        elif key == "Restart Count":
            self.status["restartCount"] = integer(value)
        elif key in ("Host Port", "Host Ports"):
            ports = re.findall(r"(?<!\d)(\d{1,5})/([A-Z]+)", value)
            self.spec["ports"] = [{"hostPort": int(port), "protocol": protocol} for port, protocol in ports]

    def _add_to_state(self, key: str, value: str) -> None:
        if key == "Reason":
            self._state["reason"] = value.partition(" ")[0]
        elif key == "Message":
            self._message = [value]
        elif key == "Exit Code":
            self._state["exitCode"] = integer(value)
        elif key in _TIMES:
            self._state[_TIMES[key]] = moment(value)


def _containers(description: Description, key: str) -> list[_Container]:
    lines = description.lines(key)
    fields = [parse_field(line) for line in lines]
    containers: list[_Container] = []
    for index, field in enumerate(fields):
        is_name = re.fullmatch(r"[a-z0-9][a-z0-9-]*:", lines[index])
        following = fields[index + 1].key if index + 1 < len(fields) else "Image"
        if is_name and following in ("Container ID", "Image", "State"):
            containers.append(_Container(lines[index].rstrip(":")))
            continue
        if not containers:
            containers.append(_Container(None))
        containers[-1].add(field, lines[index])
    for container in containers:
        container.close()
    return containers


def _tolerations(lines: list[str]) -> list[Json]:
    # Before 1.19 the operator was not printed, and a key without a value almost always had `Exists`.
    prints_operator = any("op=Exists" in line for line in lines)
    tolerations: list[Json] = []
    for line in lines:
        words = line.split()
        if words[0] == "op=Exists":
            tolerations.append({})
        for word in words:
            if word == "op=Exists" and tolerations:
                tolerations[-1]["operator"] = "Exists"
            elif (match := _TOLERATION.fullmatch(word)) and not re.fullmatch(r"for|-?\d+s", word):
                exists = match["value"] is None and not prints_operator
                tolerations.append(match.groupdict() | {"operator": "Exists" if exists else "Equal"})
    return tolerations


def _spread(lines: list[str]) -> list[Json]:
    return [
        {
            "topologyKey": match[1],
            "whenUnsatisfiable": match[2],
            "labelSelector": {
                "matchLabels": dict(re.findall(r"(?:^|,)([\w./-]++)=([\w.-]*+)", match[3] or ""))
            },
        }
        for match in filter(None, map(_SPREAD.match, lines))
    ]


def pod_spec(description: Description) -> Json:
    volumes = map(parse_field, description.lines("Volumes"))
    return {
        "containers": [container.spec for container in _containers(description, "Containers")],
        "initContainers": [container.spec for container in _containers(description, "Init Containers")],
        "nodeName": (description.word("Node") or "").partition("/")[0],
        "nodeSelector": description.pairs("Node-Selectors") or description.pairs("Node-Selector"),
        "tolerations": _tolerations(description.lines("Tolerations")),
        "topologySpreadConstraints": _spread(description.lines("Topology Spread Constraints")),
        "priority": description.number("Priority"),
        "priorityClassName": description.word("Priority Class Name") or description.word("PriorityClassName"),
        "schedulingGates": [{"name": line} for line in description.lines("SchedulingGates")],
        "volumes": [
            {"persistentVolumeClaim": {"claimName": name}} for key, name in volumes if key == "ClaimName"
        ],
    }


def pod(description: Description) -> Json:
    spec, phase = pod_spec(description), description.word("Status")
    is_gated = phase == "SchedulingGated" or spec["schedulingGates"]
    phase = "Pending" if phase == "SchedulingGated" else phase
    rows = (line.split() for line in description.lines("Conditions"))
    states = {row[0]: row[1] for row in rows if len(row) == 2}
    containers = [container.status for container in _containers(description, "Containers")]
    if spec["nodeName"] or any("state" in status for status in containers):
        states["PodScheduled"] = "True"
    elif is_gated:
        states["PodScheduled"] = "False"
    conditions: list[Json] = [{"type": name, "status": status} for name, status in states.items()]
    for condition in conditions:
        if condition["type"] == "PodScheduled" and condition["status"] == "True":
            condition["lastTransitionTime"] = description.time("Start Time")
        elif condition["type"] == "PodScheduled" and is_gated:
            condition["reason"] = "SchedulingGated"
    status = {
        "phase": phase if phase in _PHASES else None,
        "reason": description.word("Reason"),
        "message": " ".join(description.lines("Message")) or None,
        "nominatedNodeName": description.word("NominatedNodeName"),
        "conditions": conditions,
        "containerStatuses": containers,
        "initContainerStatuses": [
            container.status for container in _containers(description, "Init Containers")
        ],
    }
    return {"spec": spec, "status": status}


def forget_unsaid(record: PodRecord, description: Description) -> None:
    """Set to unknown the fields that the description cut off or never prints.

    The decoder took them to be empty.
    """
    record.affinity = record.resource_claims = record.claim_templates = record.pod_group = None
    record.topology_rules = record.topology_rules or None
    if not description.is_whole("Node-Selectors"):
        record.selector = None
    if not description.is_whole("Tolerations"):
        record.tolerations = None
    if "Tolerations" not in description:
        record.gates = record.gates or None
    if record.scheduled_reason == "SchedulingGated":
        record.gates = record.gates or UNNAMED_GATES
    if not description.is_whole("Volumes"):
        record.volume_claims = record.volume_claims or None
    names = list(description.sections)
    if not description.is_whole("Containers") or names[-1] == "Containers" or "Name" not in description:
        record.cpu, record.memory = record.cpu or None, record.memory or None
        record.resources, record.host_ports = record.resources or None, record.host_ports or None
