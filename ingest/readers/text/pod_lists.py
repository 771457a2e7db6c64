"""`kubectl get pods` tables. They hold a pod's state and never its cause."""

import re

from whypending.ingest.decoding.shapes import natural_key
from whypending.ingest.readers.text.subjects import NAME
from whypending.ingest.readers.times import AGE
from whypending.model.records import PodRecord

# Stands for gates whose names are not shown. No real gate's name begins with a bracket.
UNNAMED_GATES = "(not named in the input)"

_ROW = re.compile(
    rf"\s*+(?:([a-z0-9-]++) ++)?(?:pod/)?({NAME}) ++(\d{{1,4}})/(\d{{1,4}})"
    r" ++([A-Z][\w:/.]{1,80}) ++(\d{1,9})(?: |$)"
)
_AGE = re.compile(rf" *+(?:\([^)]{{1,40}}\) ++)?({AGE})(?: |$)")
_STARTING = re.compile(r"Init:.*|ContainerCreating|PodInitializing|ErrImage\w+|ImagePullBackOff")
_PHASES = {"Pending": "Pending", "Running": "Running", "Completed": "Succeeded", "Evicted": "Failed"}
_WAITS = re.compile(r"\w+BackOff|ErrImage\w+|\w+ContainerError|CreateContainerConfigError|InvalidImageName")


def parse_pod_row(line: str, namespace: str | None) -> PodRecord | None:
    """The pod on a line, if it is a row. Its cluster is left for the caller to fill in."""
    match = _ROW.match(line)
    if match is None:
        return None
    namespace, name, status = match[1] or namespace, match[2], match[5].removeprefix("Init:")
    record = PodRecord(cluster="", uid=natural_key("Pod", namespace, name), namespace=namespace, name=name)
    record.phase, record.restarts = _PHASES.get(status), int(match[6])
    record.ready = status == "Running" and match[3] == match[4]
    # `Pending` does not show whether the pod is scheduled, since it is also shown for a moment after binding.
    record.scheduled = {"Pending": None, "Terminating": None, "SchedulingGated": False}.get(status, True)
    if _STARTING.fullmatch(match[5]):
        record.phase = "Pending"
    if re.fullmatch(r"Init:\d+/\d+", match[5]):
        record.init_container = ""
    elif _WAITS.fullmatch(status):
        record.waiting_reason = status
    elif status in ("OOMKilled", "Error"):
        record.exit_reason = status
    elif status == "SchedulingGated":
        record.phase, record.scheduled_reason, record.gates = "Pending", status, UNNAMED_GATES
    elif status in ("Evicted", "UnexpectedAdmissionError") or status.startswith("OutOf"):
        record.phase, record.reason = "Failed", status
    return record


def age_in(row: str) -> str:
    match = _ROW.match(row)
    age = match and _AGE.match(row, match.end())
    return age[1] if age else ""
