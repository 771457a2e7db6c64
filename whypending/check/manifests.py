"""Reads a manifest's workloads as the pods that they would create.

Environment values and Secrets are never kept.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from whypending.analytics.cluster.fit import Shape
from whypending.check.documents import Document
from whypending.explain import wording
from whypending.ingest.decoding import decode_object
from whypending.ingest.decoding.batch import QUEUE_LABEL
from whypending.model import packed
from whypending.model.errors import InputError
from whypending.model.quantities import parse_quantity
from whypending.model.records import ObjectRecord, PodRecord, Rejected
from whypending.present.rows import Object

log = logging.getLogger(__name__)

MAX_PODS = 20_000
# Objects that a workload may refer to, and that the same manifest may create.
_COMPANIONS = ("Namespace", "PersistentVolumeClaim", "ResourceClaim", "ResourceClaimTemplate", "StorageClass")
_KUBEFLOW = ("MPIJob", "PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MXJob")
_SUPPORTED = "Pod, Deployment, StatefulSet, Job, CronJob, JobSet, MPIJob, Ray or Kubeflow job"


@dataclass(frozen=True)
class PodSet:
    role: str | None
    count: int
    pod: PodRecord
    # Each container's `resources`. This and the next fields hold parts of the spec that a PodRecord lacks.
    containers: list[dict[str, Any]]
    limits: dict[str, float]
    max_skews: dict[str, int]
    has_deadline: bool
    unread: list[str]
    # What the API server would refuse, each with its fix.
    refusals: list[tuple[str, str]]
    # Its GPUs come from a DRA ResourceClaim instead of an extended resource.
    claims_gpus: bool = False

    @property
    def shape(self) -> Shape:
        pod = self.pod
        return Shape(pod.selector, pod.affinity, pod.tolerations, pod.gpus, pod.gpu_resource)

    @property
    def requests(self) -> dict[str, float]:
        return {**_amounts(self.pod), "pods": 1}

    @property
    def title(self) -> str:
        return f"its {self.role} pods" if self.role else "its pods" if self.count > 1 else "its pod"


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    # The largest first.
    pod_sets: list[PodSet]
    queue: str | None
    is_suspended: bool
    # Its pods can run one after another, so it finishes even if they never all fit at once.
    runs_in_turns: bool
    # The storage classes of its `volumeClaimTemplates`.
    storage_classes: list[str]

    @property
    def pods(self) -> int:
        return sum(each.count for each in self.pod_sets)

    @property
    def gpus(self) -> int:
        return sum(each.count * each.pod.gpus for each in self.pod_sets)


@dataclass(frozen=True)
class Manifest:
    workloads: list[Workload] = field(default_factory=list)
    companions: dict[tuple[str, str | None, str | None], Object] = field(default_factory=dict)


class _At(NamedTuple):
    """A value in a document, with its path for errors."""

    document: Document
    value: Any
    path: str = ""

    def __call__(self, *keys: str) -> "_At":
        at = self
        for key in keys:
            at = _At(at.document, at.mapping().get(key), f"{at.path}.{key}".lstrip("."))
        return at

    def mapping(self) -> dict[str, Any]:
        return dict(self._expect(dict, "a mapping") or {})

    def each(self) -> list["_At"]:
        items = self._expect(list, "a list") or []
        return [_At(self.document, item, f"{self.path}[{number}]") for number, item in enumerate(items)]

    def text(self) -> str | None:
        value = self._expect(str | int, "text")
        return None if value is None else str(value)

    def number(self, default: int = 1) -> int:
        value = self._expect(int, "a whole number")
        if value is not None and value < 0:
            raise self.document.error(f"{self.path} is negative. Correct it.")
        return default if value is None else int(value)

    def _expect(self, sort: Any, name: str) -> Any:
        if self.value is not None and not isinstance(self.value, sort):
            raise self.document.error(f"{self.path} must be {name}. Check its value and its indentation.")
        return self.value


# A role, how many pods have it, and their template.
_Sets = Iterable[tuple[str | None, int, _At]]


def _job_pods(spec: _At) -> int:
    parallelism = spec("parallelism").number()
    return min(parallelism, spec("completions").number(parallelism))


def _of_a_job_set(spec: _At) -> _Sets:
    for job in spec("replicatedJobs").each():
        own = job("template", "spec")
        yield job("name").text(), job("replicas").number() * _job_pods(own), own("template")


def _of_kubeflow(spec: _At) -> _Sets:
    for roles in (spec(key) for key in spec.mapping() if key.endswith("ReplicaSpecs")):
        yield from ((it, roles(it, "replicas").number(), roles(it, "template")) for it in roles.mapping())


def _of_ray(spec: _At) -> _Sets:
    if spec.value:
        yield "head", 1, spec("headGroupSpec", "template")
    for group in spec("workerGroupSpecs").each():
        replicas = max(group("replicas").number(0), group("minReplicas").number(0))
        yield group("groupName").text(), replicas * group("numOfHosts").number(), group("template")


_POD_SETS: dict[str, Callable[[_At], _Sets]] = {
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "ReplicaSet"),
        lambda it: [(None, it("replicas").number(), it("template"))],
    ),
    **dict.fromkeys(("Job", "CronJob"), lambda spec: [(None, _job_pods(spec), spec("template"))]),
    **dict.fromkeys(_KUBEFLOW, _of_kubeflow),
    "JobSet": _of_a_job_set,
    "RayCluster": _of_ray,
    "RayJob": lambda spec: _of_ray(spec("rayClusterSpec")),
    "RayService": lambda spec: _of_ray(spec("rayClusterConfig")),
}


def read(documents: Iterable[Document], namespace: str | None) -> Manifest:
    """`namespace` is for objects that name none, as with kubectl."""
    manifest, others = Manifest(), []
    for document in documents:
        top, kind = _At(document, document.value), document.value["kind"]
        if kind == "Pod" or kind in _POD_SETS:
            document.require_rendered()
            manifest.workloads.append(_workload(top, kind, namespace))
        elif kind in _COMPANIONS:
            record = _decoded(top, kind, document.value)
            own = (
                None if kind in ("Namespace", "StorageClass") else record.namespace or namespace or "default"
            )
            manifest.companions[kind, own, record.name] = msgspec.convert(
                record, Object, from_attributes=True
            )
        else:
            others.append(document)
    unread = [each for each in others if b'"containers"' in msgspec.json.encode(each.value.get("spec"))]
    if not manifest.workloads:
        first = next(iter(unread or others), None)
        if first is None:
            raise InputError(f"The manifest holds no workload. Pass a {_SUPPORTED}.")
        kind = wording.cut(first.value["kind"], 60)
        raise first.error(f"a {kind} has no pod template that can be checked. Pass a {_SUPPORTED}.")
    for each in unread:
        log.warning("%s: the pods of a %s are not checked.", each.place, wording.cut(each.value["kind"], 60))
    return manifest


def _workload(top: _At, kind: str, default_namespace: str | None) -> Workload:
    meta = top("metadata")
    name = meta("name").text() or meta("generateName").text() or "unnamed"
    namespace = meta("namespace").text() or default_namespace or "default"
    spec = top("spec", "jobTemplate", "spec") if kind == "CronJob" else top("spec")
    found = [(None, 1, top)] if kind == "Pod" else list(_POD_SETS[kind](spec))
    if not found:
        raise top.document.error(f"this {kind} has no pod template under {spec.path}. Check the indentation.")
    # A workload that is scaled to zero is checked as if it had one pod.
    found = [each for each in found if each[1]] or [(found[0][0], 1, found[0][2])]
    if sum(count for _, count, _ in found) > MAX_PODS:
        raise top.document.error(f"this has more pods than the limit of {MAX_PODS:,}. Check a smaller one.")
    own_labels = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), name) if kind == "Job" else {}
    pod_sets = [_pod_set(role, count, template, own_labels) for role, count, template in found]
    labels = meta("labels").mapping() | top("spec", "jobTemplate", "metadata", "labels").mapping()
    queue = labels.get(QUEUE_LABEL) or packed.value_of(pod_sets[0].pod.labels, QUEUE_LABEL)
    is_all_at_once = (
        spec("completionMode").text() == "Indexed" and found[0][1] == spec("completions").number()
    )
    classes = (each("spec", "storageClassName").text() for each in spec("volumeClaimTemplates").each())
    return Workload(
        kind,
        namespace,
        name,
        sorted(pod_sets, key=lambda it: (it.pod.gpus, it.pod.cpu or 0, it.pod.memory or 0), reverse=True),
        str(queue) if queue else None,
        True in (spec("suspend").value, spec("runPolicy", "suspend").value),
        kind in ("Job", "CronJob") and not (queue or is_all_at_once),
        list(filter(None, classes)),
    )


def _pod_set(role: str | None, count: int, template: _At, own_labels: dict[str, str]) -> PodSet:
    spec = template("spec")
    containers = [*spec("containers").each(), *spec("initContainers").each()]
    if not spec("containers").each():
        raise spec.document.error(f"there is no pod template: {spec.path}.containers is missing. Add it.")
    # Keep only volumes that name an existing claim. An ephemeral volume's claim is created with the pod.
    volumes = [each.value for each in spec("volumes").each() if each("persistentVolumeClaim").value]
    meta = {"name": "pod", "labels": template("metadata", "labels").mapping() | own_labels}
    pod = _decoded(spec, "Pod", {"metadata": meta, "spec": spec.mapping() | {"volumes": volumes}})
    only_limits = {
        key: [
            it.mapping() | {"resources": {"limits": it("resources", "limits").value}}
            for it in spec(key).each()
        ]
        for key in ("containers", "initContainers")
    }
    limited = _decoded(spec, "Pod", {"metadata": meta, "spec": only_limits})
    assert isinstance(pod, PodRecord) and isinstance(limited, PodRecord)
    spreads = spec("topologySpreadConstraints").each()
    return PodSet(
        role,
        count,
        pod,
        [each("resources").mapping() for each in containers],
        _amounts(limited),
        {it("topologyKey").text() or "": it("maxSkew").number() for it in spreads if _is_required(it)},
        spec("activeDeadlineSeconds").value is not None,
        list(_unread(spec)),
        list(_refusals(spec, containers)),
    )


def _is_required(spread: _At) -> bool:
    return spread("whenUnsatisfiable").text() != "ScheduleAnyway"


def _refusals(spec: _At, containers: list[_At]) -> Iterator[tuple[str, str]]:
    """Common mistakes in GPU pods that the API server rejects, each with its fix.

    This is not full validation.
    """
    if any(it("operator").value == "Exists" and it("value").value for it in spec("tolerations").each()):
        yield "a toleration that has both `Exists` and a value", "Use `Equal`, or leave the value out."
    for container in containers:
        limits = container("resources", "limits").mapping()
        for name, amount in container("resources", "requests").mapping().items():
            if "/" in name and (name not in limits or parse_quantity(limits[name]) != parse_quantity(amount)):
                yield f"a request for {name} without an equal limit", f"Put {name} under `limits`."


def _unread(spec: _At) -> Iterator[str]:
    """The parts of a spec that affect scheduling but that the check does not evaluate."""
    rules = msgspec.json.encode([spec("affinity").value, spec("topologySpreadConstraints").value]).decode()
    for key in ("namespaces", "namespaceSelector", "minDomains", "matchLabelKeys", "nodeTaintsPolicy"):
        if f'"{key}"' in rules:
            yield f"{key} in its affinity or spread"
    if name := spec("runtimeClassName").text():
        yield f"what RuntimeClass {name} adds"


def _decoded(at: _At, kind: str, value: dict[str, Any]) -> PodRecord | ObjectRecord:
    [record] = decode_object(msgspec.json.encode(value), kind, "")
    if isinstance(record, Rejected):
        cause = record.error.partition(": ")[2].replace("$.spec", at.path or "spec")
        raise at.document.error(f"{cause}{'' if ' at `' in cause else f', in {at.path}'}. Correct it.")
    assert isinstance(record, PodRecord | ObjectRecord)
    return record


def _amounts(pod: PodRecord) -> dict[str, float]:
    amounts = {"cpu": pod.cpu or 0, "memory": pod.memory or 0, **packed.amounts(pod.resources)}
    return {name: amount for name, amount in amounts.items() if amount}
