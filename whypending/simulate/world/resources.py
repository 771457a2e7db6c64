"""An API object that emits its versions, and the two event recorders."""

import hashlib
from dataclasses import dataclass

from whypending.simulate.truth import FailureTruth
from whypending.simulate.world.cluster import Scene, as_uid
from whypending.simulate.world.times import HOUR, Json, Steps, micro_stamp, moment, stamp

API_VERSIONS = {
    "ClusterQueue": "kueue.x-k8s.io/v1beta1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "LocalQueue": "kueue.x-k8s.io/v1beta1",
    "MPIJob": "kubeflow.org/v2beta1",
    "NodeClaim": "karpenter.sh/v1",
    "ProvisioningRequest": "autoscaling.x-k8s.io/v1",
    "RayCluster": "ray.io/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "StorageClass": "storage.k8s.io/v1",
    "Workload": "kueue.x-k8s.io/v1beta1",
}
_NOTE_LIMIT = 1024


@dataclass(slots=True)
class _Series:
    body: Json
    count: int
    last_at: float


class Resource:
    """An API object.

    It is emitted only by `put`, so an owner of a kind that is not watched is never `put`.
    """

    def __init__(
        self,
        scene: Scene,
        kind: str,
        name: str,
        namespace: str | None = None,
        *,
        labels: dict[str, str] | None = None,
        owner: "Resource | None" = None,
        api_version: str | None = None,
        uid: str | None = None,
    ) -> None:
        self.scene = scene
        self.world = scene.world
        self.kind = kind
        self.name = name
        self.namespace = namespace
        self.owner = owner
        self.api_version = api_version or API_VERSIONS.get(kind, "v1")
        self.uid = uid or scene.uid()
        self.created_at = scene.now
        self.deleted_at: float | None = None
        self.version = ""
        self.fields: Json = {}
        self.conditions: dict[str, Json] = {}
        self.metadata: Json = {"name": name, "uid": self.uid, "creationTimestamp": stamp(scene.now)}
        if namespace:
            self.metadata["namespace"] = namespace
        if labels:
            self.metadata["labels"] = labels
        if owner:
            self.metadata["ownerReferences"] = [{**owner.reference(), "controller": True}]
        self._series: dict[tuple[str, str], _Series] = {}

    def reference(self) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "uid": self.uid}

    def set_condition(self, kind: str, status: bool | None, reason: str = "", message: str = "") -> None:
        """As upstream, the transition time moves only when the status does."""
        text = "Unknown" if status is None else str(status)
        old = self.conditions.get(kind)
        since = old["lastTransitionTime"] if old and old["status"] == text else stamp(self.world.now)
        condition = {"type": kind, "status": text, "lastTransitionTime": since}
        if reason:
            condition["reason"] = reason
        if message:
            condition["message"] = message
        self.conditions[kind] = condition

    def update(self, section: str, **values: object) -> None:
        """Change fields without touching the versions already emitted."""
        self.fields[section] = {**self.fields.get(section, {}), **values}

    def put(self, **fields: object) -> None:
        self.fields.update(fields)
        self._emit("MODIFIED" if self.version else "ADDED")

    def delete(self) -> None:
        self.deleted_at = self.world.now
        if self.version:
            self._emit("DELETED")

    def _emit(self, change: str) -> None:
        self.version = self.world.next_version()
        metadata = {**self.metadata, "resourceVersion": self.version}
        body: Json = {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **self.fields}
        if self.conditions:
            body["status"] = {**body.get("status", {}), "conditions": list(self.conditions.values())}
        self.world.emit(change, body)

    def event(self, component: str, reason: str, message: str, *, warning: bool = False) -> None:
        """Emit a core/v1 event: whole seconds, and a count for repeats of the same message."""
        now = stamp(self.world.now)
        series = self._next_in_series((reason, message), reason, message, warning)
        first = series.body.setdefault("firstTimestamp", now)
        source = {"component": component}
        self._emit_event(
            series, {"source": source, "firstTimestamp": first, "lastTimestamp": now, "count": series.count}
        )

    def report(self, controller: str, reason: str, note: str, action: str, *, warning: bool = False) -> None:
        """Emit an events.k8s.io event: microseconds, and one series for as long as the object does not
        change."""
        if len(note) > _NOTE_LIMIT:
            note = note[: _NOTE_LIMIT - 4] + " ..."
        now = micro_stamp(self.world.now)
        series = self._next_in_series((reason, self.version), reason, note, warning)
        series.body.setdefault("eventTime", now)
        fields: Json = {"action": action, "reportingComponent": controller}
        if series.count > 1:
            fields["series"] = {"count": series.count, "lastObservedTime": now}
        self._emit_event(series, fields)

    def has_had(self, reason: str) -> bool:
        return any(key[0] == reason for key in self._series)

    def _next_in_series(self, key: tuple[str, str], reason: str, message: str, warning: bool) -> _Series:
        now = self.world.now
        series = self._series.get(key)
        if series and now - series.last_at < HOUR:
            series.count, series.last_at = series.count + 1, now
            return series
        if len(self._series) > 64:
            self._series = {key: old for key, old in self._series.items() if now - old.last_at < HOUR}
        # Hash the name instead of using the scene's random numbers. The number of events depends on other
        # stories, which would then change this story's random choices.
        about = "" if self.kind == "Pod" else message
        digits = hashlib.blake2s(f"{self.uid}{reason}{now}{about}".encode()).hexdigest()
        subject = self.reference()
        if self.namespace:
            subject["namespace"] = self.namespace
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{self.name}.{digits[-16:]}",
                "namespace": self.namespace or "default",
                "uid": as_uid(digits),
                "creationTimestamp": stamp(now),
            },
            "involvedObject": subject,
            "reason": reason,
            "message": message,
            "type": "Warning" if warning else "Normal",
        }
        series = self._series[key] = _Series(body, 1, now)
        return series

    def _emit_event(self, series: _Series, fields: Json) -> None:
        metadata = {**series.body["metadata"], "resourceVersion": self.world.next_version()}
        change = "ADDED" if series.count == 1 else "MODIFIED"
        body = {**series.body, "metadata": metadata, **fields}
        self.world.emit(change, body)
        if self.world.fleet.routine_events:
            self.world.spawn(self._expire(series, series.count, body), after=HOUR)

    def _expire(self, series: _Series, count: int, body: Json) -> Steps:
        """Delete the event, unless it has been written again since, which restarts its one-hour lifetime."""
        if series.count == count:
            metadata = {**body["metadata"], "resourceVersion": self.world.next_version()}
            self.world.emit("DELETED", {**body, "metadata": metadata})
        yield from ()

    def note_failure(self, failure_class: str) -> FailureTruth:
        row = FailureTruth(
            **self.scene.origin,
            failure_class=failure_class,
            kind=self.kind,
            namespace=self.namespace,
            name=self.name,
            uid=self.uid,
            started_at=moment(self.world.now),
        )
        if self.world.truth:
            self.world.truth.failures.append(row)
        return row


class Singletons(dict[str, Resource]):
    """The objects that all of a cluster's stories share, such as its queues."""
