"""Each described built-in kind as the JSON that it was printed from, as far as the text says."""

import re
from collections.abc import Callable

from whypending.ingest.readers.signs import Json
from whypending.ingest.readers.text import described_pods
from whypending.ingest.readers.text.sections import Description, integer, is_quantity, moment

_TAINT = re.compile(r"([\w./-]++)(?:=([^\s:]*+))?:(NoSchedule|PreferNoSchedule|NoExecute)")
# `describe` prints times as `Tue, 17 Nov 2026 10:00:00 +0100`.
_TIME = r"\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}"
_CONDITION = re.compile(
    rf"(\S++) ++(True|False|Unknown)(?: ++({_TIME}) ++({_TIME}))?(?: ++(\S++)(?: ++(.*))?)?"
)
_COUNT = re.compile(r"(?<!\d)(\d++) ([A-Za-z]++)")
_QUOTA_HEADER = ["Resource", "Used", "Hard"]


def conditions(description: Description) -> list[Json]:
    """The conditions, from their table. Only a node's rows have times and messages."""
    rows = filter(None, map(_CONDITION.fullmatch, description.lines("Conditions")))
    return [
        {"type": row[1], "status": row[2], "lastTransitionTime": moment(row[4])}
        | {"reason": row[5], "message": row[6]}
        for row in rows
    ]


def quota_rows(description: Description) -> list[list[str]]:
    """Each resource, what is used of it, and its limit."""
    rows = [line.split() for line in description.printed]
    below = rows[rows.index(_QUOTA_HEADER) + 1 :] if _QUOTA_HEADER in rows else []
    return [row for row in below if len(row) == 3 and is_quantity(row[1]) and is_quantity(row[2])]


def ready_at_most(description: Description) -> int | None:
    """A StatefulSet's running pods, if they are too few.

    Otherwise None, since running pods may not be Ready.
    """
    running = _counts(description, "Pods Status").get("Running")
    desired = _counts(description, "Replicas").get("desired")
    return running if running is not None and desired is not None and running < max(desired, 1) else None


def _counts(description: Description, key: str) -> dict[str, int | None]:
    return {word: integer(count) for count, word in _COUNT.findall(description.value(key) or "")}


def _node(description: Description) -> Json:
    taints = [
        _TAINT.fullmatch(word) for line in description.lines("Taints") for word in re.split(r"[\s,]+", line)
    ]
    info = description.fields("System Info")
    return {
        "spec": {
            "providerID": description.word("ProviderID"),
            "unschedulable": description.word("Unschedulable") == "true",
            "taints": [{"key": taint[1], "value": taint[2], "effect": taint[3]} for taint in taints if taint],
        },
        "status": {
            "capacity": _quantities(description, "Capacity"),
            "allocatable": _quantities(description, "Allocatable"),
            "nodeInfo": {"osImage": info.get("OS Image"), "kubeletVersion": info.get("Kubelet Version")},
            "conditions": conditions(description),
        },
    }


def _quantities(description: Description, key: str) -> dict[str, str]:
    """A node's resources, or nothing if the list is cut short, so that a GPU node never seems to lack its
    GPUs."""
    quantities = {name: value for name, value in description.fields(key).items() if is_quantity(value)}
    is_cut = list(description.sections)[-1] == key and "pods" not in quantities
    return quantities if description.is_whole(key) and not is_cut else {}


def _job(description: Description) -> Json:
    completion = {
        "type": "Complete",
        "status": "True",
        "lastTransitionTime": description.time("Completed At"),
    }
    template = {"spec": described_pods.pod_spec(description)} if "Containers" in description else None
    return {
        "spec": {
            "suspend": description.word("Suspend") == "true",
            "parallelism": description.number("Parallelism"),
            "completions": description.number("Completions"),
            "backoffLimit": description.number("Backoff Limit"),
            "template": template,
        },
        "status": {"conditions": [completion] if completion["lastTransitionTime"] else []},
    }


def _claim(description: Description) -> Json:
    return {
        "spec": {"storageClassName": description.word("StorageClass")},
        "status": {"phase": description.word("Status")},
    }


def _daemon_set(description: Description) -> Json:
    return {
        "spec": {"template": {"spec": described_pods.pod_spec(description)}},
        "status": {
            "desiredNumberScheduled": description.number("Desired Number of Nodes Scheduled"),
            "numberReady": description.number("Number of Nodes Scheduled with Available Pods"),
        },
    }


def _storage_class(description: Description) -> Json:
    is_default = description.word("IsDefaultClass") == "Yes"
    return {
        "provisioner": description.word("Provisioner"),
        "volumeBindingMode": description.word("VolumeBindingMode"),
        "annotations": {"storageclass.kubernetes.io/is-default-class": is_default},
    }


def _service(description: Description) -> Json:
    return {"spec": {"type": description.word("Type"), "selector": description.pairs("Selector")}}


def _replicated(description: Description) -> Json:
    counts = _counts(description, "Replicas")
    return {
        "spec": {"replicas": counts.get("desired")},
        "status": {"readyReplicas": counts.get("available"), "conditions": conditions(description)},
    }


def _quota(description: Description) -> Json:
    rows = quota_rows(description)
    return {"status": {"used": {row[0]: row[1] for row in rows}, "hard": {row[0]: row[2] for row in rows}}}


BODIES: dict[str, Callable[[Description], Json]] = {
    "Pod": described_pods.pod,
    "Node": _node,
    "Job": _job,
    "PersistentVolumeClaim": _claim,
    "DaemonSet": _daemon_set,
    "StorageClass": _storage_class,
    "Service": _service,
    "Deployment": _replicated,
    "StatefulSet": _replicated,
    "ResourceQuota": _quota,
}
