"""A described custom resource as the JSON that it was printed from.

kubectl prints `queueName` as `Queue Name`, sorts the keys, and puts no mark between the items of a list.
"""

import re

from whypending.ingest.readers.excerpts import CHECK_STATES
from whypending.ingest.readers.signs import Json
from whypending.ingest.readers.text import prose
from whypending.ingest.readers.text.sections import indent_of, is_elision, moment, parse_field

# These are found by their names alone, so they survive lost indentation and a lost head.
_LOOSE_FIELDS = {
    "spec": "Active|Autoscaling|Compute Class|Instance Type|Max Nodes|Min Nodes|Provisioning Class Name"
    "|Queue Name|Suspend|Target Nodes",
    "status": "Current Nodes|In Progress|Node Name|Provider ID|Queued Nodes",
}
_LISTS = frozenset(
    {"admissionChecks", "conditions", "containers", "evictions", "flavorsReservation", "initContainers"}
    | {"nodeTaints", "ownerReferences", "podSetAssignments", "podSets", "replicatedJobs", "requirements"}
    | {"resourceGroups", "startupTaints", "taints", "tolerations"}
)
# Keys that are lists only under these parents, and maps everywhere else.
_LISTS_WITHIN = {("resourceGroups", "flavors"), ("flavors", "resources"), ("flavorsReservation", "resources")}
_KEPT_LISTS_OF_WORDS = ("values",)
# Skipped: they are hard to rebuild, and the decoder would reject the whole object if their shape were wrong.
_LEFT_OUT = frozenset(
    {"affinity", "annotations", "managedFields", "ports", "resourceClaims", "schedulingGates"}
    | {"topologySpreadConstraints", "volumes"}
)
_MOST_DEPTH = 30
_CONDITION_KEYS = ("Last Transition Time", "Message", "Name", "Reason", "State", "Status", "Type")
_OTHER_KEY = re.compile(r"[A-Z][a-z]*+(?: [A-Z][A-Za-z]*+){0,5}")


def nested(lines: list[str]) -> Json:
    """The object's structure, as far as its indentation shows it."""
    lines = [line for line in lines if line.strip() and not is_elision(line)]
    return _mappings(lines, "", 0)[0] if lines else {}


def loose(lines: list[str]) -> Json:
    """The conditions, admission checks and simple fields, found by name without relying on indentation."""
    fields = dict(reversed([parse_field(line) for line in lines]))
    body: Json = {
        section: {_json_name(key): fields[key] for key in keys.split("|") if fields.get(key)}
        for section, keys in _LOOSE_FIELDS.items()
    }
    items = _status_items(lines)
    body["status"]["conditions"] = [item for item in items if "type" in item and "status" in item]
    if checks := [item for item in items if item.get("state") in CHECK_STATES]:
        body["status"]["admissionChecks"] = checks
    return body


def unfinished_condition(lines: list[str]) -> list[str]:
    """The lines of a last condition that is cut short before its type."""
    keys = [parse_field(line).key for line in reversed(lines)]
    if "Last Transition Time" not in keys:
        return []
    length = keys.index("Last Transition Time")
    return [] if {"Type", "State"} & set(keys[:length]) else lines[len(lines) - length :]


def _status_items(lines: list[str]) -> list[Json]:
    """The conditions and admission checks.

    Keys are sorted, so a condition ends at `Type` and a check at `State`.
    """
    items: list[Json] = []
    item: Json = {}
    message: list[str] = []
    last_key = ""
    for line in lines:
        key, value = parse_field(line)
        if not _OTHER_KEY.fullmatch(key) or (last_key == "Message" and not _may_follow_message(key)):
            if last_key == "Message" and not is_elision(line) and not prose.is_prose(line):
                message.append(line.strip())
            continue
        last_key = key
        if key == "Last Transition Time":
            item, message = {"lastTransitionTime": moment(value)}, []
        elif key == "Message":
            message = [value]
        elif key in _CONDITION_KEYS and value:
            item[_json_name(key)] = value
        if key in ("Type", "State"):
            # Drop a condition that has only its type and status left, since it would hide the reason in its
            # events.
            if ("status" in item and len(item) > 2) if key == "Type" else "name" in item:
                items.append(item | {"message": " ".join(message)})
            item, message = {}, []
    return items


def _may_follow_message(key: str) -> bool:
    return key in _CONDITION_KEYS or key in ("Observed Generation", "Severity", "Transition ID")


def _mappings(lines: list[str], parent: str, depth: int) -> list[Json]:
    """The map that these lines print or, for a list, its items.

    A new item begins where the sorted keys start over.
    """
    items: list[Json] = [{}]
    previous, start = "", 0
    while start < len(lines):
        end = start + 1
        while end < len(lines) and indent_of(lines[end]) > indent_of(lines[start]):
            end += 1
        (label, value), below, start = parse_field(lines[start]), lines[start + 1 : end], end
        if not (key := _json_name(label)):
            continue
        if parent.endswith("[]") and key <= previous:
            items.append({})
        previous = key
        if key not in _LEFT_OUT and value != "<nil>" and (value or below) and depth < _MOST_DEPTH:
            items[-1].setdefault(key, value or _member(key, below, parent.removesuffix("[]"), depth + 1))
    return items


def _member(key: str, lines: list[str], parent: str, depth: int) -> object:
    if key in _KEPT_LISTS_OF_WORDS:
        return [line.strip() for line in lines]
    if key in _LISTS or (parent, key) in _LISTS_WITHIN:
        return _mappings(lines, f"{key}[]", depth)
    return _mappings(lines, key, depth)[0]


def _json_name(label: str) -> str:
    """Turn `Queue Name` back into `queueName`.

    kubectl prints a key with a digit, a dot or a slash unchanged.
    """
    if not label.replace(" ", "").replace("-", "").isalpha():
        return label
    parts = (part.partition(" ") for part in label.split(" - "))
    return "-".join(first.lower() + rest.replace(" ", "") for first, _, rest in parts)
