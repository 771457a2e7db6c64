"""The object in a row of a `kubectl get` table, as far as the columns say."""

import re
from collections.abc import Callable
from typing import NamedTuple

from whypending.ingest.readers.presence import Object
from whypending.ingest.readers.signs import Json
from whypending.ingest.readers.text.endpoints import endpoints_of
from whypending.ingest.readers.text.partial import decode_part, key_of
from whypending.ingest.readers.text.sections import integer
from whypending.ingest.readers.text.subjects import Subject, is_namespaced, spell_kind
from whypending.ingest.readers.text.tables import Cells, Table
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, NodeRecord, ObjectRecord

# The key under which the cells also hold the whole row, for values that contain spaces.
_WHOLE_ROW = ""
_JOB_CONDITIONS = ("Suspended", "Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
_HEALTHY_POOL = {"VALIDATED": "Valid", "CAPACITY": "Sufficient", "QUOTA": "Under"}
_QUOTA = re.compile(r"(?<!\S)([\w./-]++): ([\w.]++)/([\w.]++)")


def _condition(name: str, status: object, reason: str | None = None) -> Json:
    return {"type": name, "status": str(status), "reason": reason}


def _fraction(cell: str | None) -> tuple[int | None, int | None]:
    part, _, whole = (cell or "").partition(" ")[0].partition("/")
    return integer(part), integer(whole)


def _ready(cells: Cells) -> list[Json]:
    return [_condition("Ready", cells["READY"])] if "READY" in cells else []


def _job(cells: Cells) -> Json:
    done, wanted = _fraction(cells.get("COMPLETIONS"))
    # Before 1.30 there is no STATUS.
    status = cells.get("STATUS") or ("Complete" if done and done == wanted else None)
    return {"status": {"conditions": [_condition(status, True)] if status in _JOB_CONDITIONS else []}}


def _workload(cells: Cells) -> Json:
    queue = cells.get("RESERVED IN") or cells.get("ADMITTED BY")
    is_admitted = cells.get("ADMITTED") == "True" or "ADMITTED BY" in cells
    is_reserved = bool(queue) or is_admitted
    conditions = [_condition("QuotaReserved", is_reserved, None if is_reserved else "Pending")]
    conditions += [_condition("Admitted", True)] if is_admitted else []
    conditions += [_condition("Finished", True)] if cells.get("FINISHED") == "True" else []
    return {
        "spec": {"queueName": cells.get("QUEUE")},
        "status": {"conditions": conditions, "admission": {"clusterQueue": queue}},
    }


def _karpenter_pool(cells: Cells) -> Json:
    template = {"spec": {"nodeClassRef": {"name": cells.get("NODECLASS")}}}
    return {
        "spec": {"template": template, "weight": integer(cells.get("WEIGHT"))},
        "status": {"conditions": _ready(cells)},
    }


def _node_claim(cells: Cells) -> Json:
    labels = {
        "node.kubernetes.io/instance-type": cells.get("TYPE"),
        "karpenter.sh/capacity-type": cells.get("CAPACITY"),
        "karpenter.sh/nodepool": cells.get("NODEPOOL"),
        "topology.kubernetes.io/zone": cells.get("ZONE"),
    }
    # Karpenter fills in the type when it has launched a machine, and the node when that has registered.
    steps = [
        _condition(step, True) for step, by in (("Launched", "TYPE"), ("Registered", "NODE")) if by in cells
    ]
    return {
        "metadata": {"labels": {key: value for key, value in labels.items() if value}},
        "status": {
            "conditions": steps + _ready(cells),
            "nodeName": cells.get("NODE"),
            "providerID": cells.get("ID"),
        },
    }


def _coreweave_pool(cells: Cells) -> Json:
    counts = {"currentNodes": "CURRENT", "queuedNodes": "QUEUED", "inProgress": "INPROGRESS"}
    conditions = [
        _condition(column.title(), cells[column] == healthy, cells[column])
        for column, healthy in _HEALTHY_POOL.items()
        if column in cells
    ]
    return {
        "spec": {"instanceType": cells.get("INSTANCE TYPE"), "targetNodes": integer(cells.get("TARGET"))},
        "status": {key: integer(cells.get(column)) for key, column in counts.items()}
        | {"conditions": conditions},
    }


def _node(cells: Cells) -> Json:
    states = cells.get("STATUS", "").split(",")
    ready = {"Ready": True, "NotReady": False}.get(states[0])
    return {
        "spec": {"unschedulable": "SchedulingDisabled" in states},
        "status": {
            "conditions": [] if ready is None else [_condition("Ready", ready)],
            "nodeInfo": {"kubeletVersion": cells.get("VERSION")},
        },
    }


def _replicas(cells: Cells) -> Json:
    ready, desired = _fraction(cells.get("READY"))
    return {"spec": {"replicas": desired}, "status": {"readyReplicas": ready}}


def _daemon_set(cells: Cells) -> Json:
    counts = {"desiredNumberScheduled": "DESIRED", "numberReady": "READY"}
    return {
        "spec": {"template": {"spec": {"nodeSelector": _pairs(cells.get("NODE SELECTOR", ""))}}},
        "status": {key: integer(cells.get(column)) for key, column in counts.items()},
    }


def _claim(cells: Cells) -> Json:
    return {"spec": {"storageClassName": cells.get("STORAGECLASS")}, "status": {"phase": cells.get("STATUS")}}


def _quota(cells: Cells) -> Json:
    amounts = _QUOTA.findall(cells[_WHOLE_ROW])
    return {
        "status": {
            "used": {name: used for name, used, _ in amounts},
            "hard": {name: hard for name, _, hard in amounts},
        }
    }


def _pairs(cell: str) -> dict[str, str]:
    return {key: value for key, sign, value in (pair.partition("=") for pair in cell.split(",")) if sign}


class _Layout(NamedTuple):
    kind: str
    # The columns that identify this kind's table.
    columns: tuple[str, ...]
    body: Callable[[Cells], Json] | None


_LAYOUTS = (
    _Layout("Job", ("COMPLETIONS", "DURATION"), _job),
    _Layout("Workload", ("QUEUE", "RESERVED IN"), _workload),
    _Layout("Workload", ("QUEUE", "ADMITTED BY"), _workload),
    _Layout("NodeClaim", ("TYPE", "ZONE", "NODE", "READY"), _node_claim),
    _Layout(KARPENTER_POOL, ("NODECLASS",), _karpenter_pool),
    _Layout(COREWEAVE_POOL, ("INSTANCE TYPE", "TARGET", "CURRENT"), _coreweave_pool),
    _Layout("Node", ("STATUS", "ROLES"), _node),
    _Layout("DaemonSet", ("DESIRED", "READY", "NODE SELECTOR"), _daemon_set),
    _Layout("Deployment", ("READY", "UP-TO-DATE", "AVAILABLE"), _replicas),
    _Layout("PersistentVolumeClaim", ("STATUS", "VOLUME", "STORAGECLASS"), _claim),
    _Layout("ResourceQuota", ("REQUEST", "LIMIT"), _quota),
    _Layout("EndpointSlice", ("ENDPOINTS",), None),
)
_STATEFUL_SET = _Layout("StatefulSet", ("READY", "AGE"), _replicas)
_STATEFUL_SET_COLUMNS = {"NAMESPACE", "NAME", "READY", "AGE", "CONTAINERS", "IMAGES", "LABELS"}


def _layout(table: Table) -> _Layout | None:
    columns = set(table.columns)
    if set(_STATEFUL_SET.columns) <= columns <= _STATEFUL_SET_COLUMNS:
        return _STATEFUL_SET
    return next((layout for layout in _LAYOUTS if columns.issuperset(layout.columns)), None)


def subject_in(table: Table, line: str, namespace: str | None) -> Subject | None:
    """The object in this row, if it is of a kind that is kept. `namespace` is from the command."""
    if (layout := _layout(table)) is None:
        return None
    cells = table.cells(line)
    prefix, _, name = cells.get("NAME", "").rpartition("/")
    # Other kinds have a StatefulSet's columns too, and show `True` where it shows `1/3`.
    if not name or (layout is _STATEFUL_SET and None in _fraction(cells.get("READY"))):
        return None
    if prefix and spell_kind(prefix) is None and layout.kind != "EndpointSlice":
        return None
    return Subject(
        layout.kind, cells.get("NAMESPACE", namespace) if is_namespaced(layout.kind) else None, name
    )


def record_in(table: Table, line: str, subject: Subject, cluster: str) -> Object | None:
    layout, cells = _layout(table), table.cells(line) | {_WHOLE_ROW: line}
    if layout is None or layout.body is None:
        return _endpoints(table, cells, subject, cluster)
    body = layout.body(cells)
    if "LABELS" in cells:
        body["metadata"] = {"labels": _pairs(cells["LABELS"])}
    record = decode_part(body, subject, cluster)
    if isinstance(record, ObjectRecord):
        _keep_to_columns(record, cells)
    return record if isinstance(record, ObjectRecord | NodeRecord) else None


def _keep_to_columns(record: ObjectRecord, cells: Cells) -> None:
    """Restore the values that a column showed and `decode_part` dropped because they equal the defaults."""
    if record.kind == "Job" and "STATUS" in cells:
        record.suspended = cells["STATUS"] == "Suspended"
    elif record.kind in ("Deployment", "StatefulSet"):
        record.ready, record.desired = _fraction(cells.get("READY"))


def _endpoints(table: Table, cells: Cells, subject: Subject, cluster: str) -> ObjectRecord:
    listed = re.search(r"(?<!\S)\S++ \+ \d++ more", cells[_WHOLE_ROW])
    addresses = listed[0] if listed else cells.get("ENDPOINTS", "")
    if "ADDRESSTYPE" not in table.columns:
        return endpoints_of(addresses, subject, cluster)
    # A slice is named after its Service, and lists its addresses whether or not they are ready.
    service = subject._replace(name=re.sub(r"-[a-z0-9]{5}$", "", subject.name or ""))
    record = endpoints_of(addresses, service, cluster)
    record.uid, record.name, record.desired = key_of(subject), subject.name, record.ready
    return record
