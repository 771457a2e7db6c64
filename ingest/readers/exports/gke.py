"""GKE's Cloud Logging entries: Kubernetes events, and the autoscaler's visibility log.

The visibility log is converted into the events that upstream's autoscaler would have written.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from whypending.ingest.decoding.events import event_key
from whypending.ingest.decoding.shapes import Int32, Shape, Time
from whypending.ingest.readers.members import members_of, value_of
from whypending.ingest.readers.reading import Now, Reading
from whypending.ingest.redaction import redact_message
from whypending.model.kinds import AUTOSCALER_CONFIG_MAP
from whypending.model.records import EventRecord, Record

_TIMED_OUT = "scale.up.error.waiting.for.instances.timeout"
# Every cluster without node auto-provisioning logs this, so it is not a cause.
_NO_AUTO_PROVISIONING = "no.scale.up.nap.disabled"
_RELATIVE = "(the visibility log gives only the increase)"
_STATUS_MAP = ("ConfigMap", "kube-system", AUTOSCALER_CONFIG_MAP)


class _Resource(Shape):
    labels: dict[str, str | None] | None = None


class Entry(Shape):
    json_payload: dict[str, Any] | None = None
    text_payload: str | None = None
    resource: _Resource | None = None
    timestamp: Time | None = None

    def label(self, name: str) -> str | None:
        return (self.resource.labels or {}).get(name) if self.resource else None

    def cluster(self) -> str | None:
        return self.label("cluster_name")

    def is_event(self) -> bool:
        return "involvedObject" in (self.json_payload or ())

    def event(self) -> dict[str, Any]:
        """The payload, with the entry's time if the exporter left it none."""
        event = self.json_payload or {}
        if not (event.get("eventTime") or event.get("lastTimestamp")):
            event["lastTimestamp"] = self.timestamp
        return event


class _Mig(Shape):
    name: str = ""
    nodepool: str = ""
    zone: str = ""


class _Reason(Shape):
    message_id: str = ""
    parameters: tuple[str, ...] = ()


class _Pod(Shape):
    name: str | None = None
    namespace: str | None = None


class _Increase(Shape):
    mig: _Mig = msgspec.field(default_factory=_Mig)
    requested_nodes: Int32 = 0


class _ScaleUp(Shape):
    increased_migs: tuple[_Increase, ...] = ()
    triggering_pods: tuple[_Pod, ...] = ()


class _Decision(Shape):
    decide_time: int | None = None
    event_id: str = ""
    scale_up: _ScaleUp | None = None


class _Result(Shape):
    event_id: str = ""
    error_msg: _Reason | None = None


class _Results(Shape):
    measure_time: int | None = None
    results: tuple[_Result, ...] = ()


class _Refusal(Shape):
    mig: _Mig = msgspec.field(default_factory=_Mig)
    reason: _Reason = msgspec.field(default_factory=_Reason)


class _PodGroup(Shape):
    sample_pod: _Pod = msgspec.field(default_factory=_Pod)


class _Unhandled(Shape):
    pod_group: _PodGroup = msgspec.field(default_factory=_PodGroup)
    rejected_migs: tuple[_Refusal, ...] = ()
    skipped_migs: tuple[_Refusal, ...] = ()
    nap_failure_reasons: tuple[_Reason, ...] = ()


class _NoScaleUp(Shape):
    reason: _Reason | None = None
    nap_failure_reason: _Reason | None = None
    skipped_migs: tuple[_Refusal, ...] = ()
    unhandled_pod_groups: tuple[_Unhandled, ...] = ()


class _NoDecision(Shape):
    measure_time: int | None = None
    no_scale_up: _NoScaleUp | None = None


class _Payload(Shape):
    decision: _Decision | None = None
    result_info: _Results | None = None
    no_decision_status: _NoDecision | None = None


def cluster_of(raw: bytes) -> str | None:
    """The cluster of an entry whose other parts cannot be read."""
    resource = value_of(members_of(raw), "resource", _Resource)
    return Entry(resource=resource).cluster()


def parse_entry(raw: bytes) -> Entry:
    return msgspec.json.decode(raw, type=Entry)


class VisibilityLog:
    """Converts the visibility log.

    Results are held until the input ends: exports list them before their decisions.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        # By the decision's id: when it was made, and how many nodes it asked of each group.
        self._decisions: dict[str, tuple[datetime, dict[str, int]]] = {}
        self._outcomes: list[tuple[str, datetime, _Result]] = []

    @classmethod
    def of(cls, reading: Reading) -> "VisibilityLog":
        """The one instance for a reading, shared because a decision and its result can be in different
        files."""
        if not isinstance(log := reading.shared.get(cls), cls):
            log = reading.shared[cls] = cls(reading)
        return log

    def read(self, entry: Entry) -> list[Record]:
        payload = msgspec.convert(entry.json_payload or {}, _Payload, strict=False)
        if (decision := payload.decision) and decision.scale_up:
            return self._scale_up(entry, decision, decision.scale_up)
        if (status := payload.no_decision_status) and status.no_scale_up:
            records = self._no_scale_up(entry, _time(status.measure_time, entry), status.no_scale_up)
            self._reading.skip("autoscaler log entry", not records)
            return records
        if not (payload.result_info and self._results(entry, payload.result_info)):
            self._reading.skip(
                "other Cloud Logging entry" if payload == _Payload() else "autoscaler log entry"
            )
        if (entry.text_payload or "").startswith("Event exporter started watching"):
            self._reading.warn("the event exporter restarted during this export, so events may be missing.")
        return []

    def _cluster(self, entry: Entry) -> str:
        self._reading.structured = True
        return self._reading.cluster(entry.cluster())

    def _scale_up(self, entry: Entry, decision: _Decision, scale_up: _ScaleUp) -> list[Record]:
        cluster, at = self._cluster(entry), _time(decision.decide_time, entry)
        requested = {_group(each.mig, entry): each.requested_nodes for each in scale_up.increased_migs}
        self._decisions[decision.event_id] = (at, requested)
        plan = " ".join(f"{{{group} 0->{nodes} (max: {nodes})}}" for group, nodes in requested.items())
        trigger = f"pod triggered scale-up: [{plan}] {_RELATIVE}"
        records = [
            _event(cluster, at, ("Pod", pod.namespace, pod.name), "TriggeredScaleUp", trigger)
            for pod in scale_up.triggering_pods
        ]
        for each in scale_up.increased_migs:
            group, nodes = _group(each.mig, entry), each.requested_nodes
            pool = f" in node pool {each.mig.nodepool}" if each.mig.nodepool else ""
            message = (
                f"Scale-up: group {group} size set to {nodes} instead of 0 (max: {nodes}){pool} {_RELATIVE}"
            )
            records.append(_event(cluster, at, _STATUS_MAP, "ScaledUpGroup", message))
        return records

    def _results(self, entry: Entry, results: _Results) -> bool:
        """Keep the scale-up errors and all the successes, since a success does not say what it is about."""
        kept = [
            each
            for each in results.results
            if not each.error_msg or each.error_msg.message_id.startswith("scale.up.")
        ]
        for result in kept:
            at = _time(results.measure_time, entry)
            if not self._outcomes:
                self._reading.deferred.append(self._outcome_events)
            cluster = self._cluster(entry) if result.error_msg else self._reading.cluster(entry.cluster())
            self._outcomes.append((cluster, at, result))
            self._reading.clock.note([at])
        return bool(kept)

    def _outcome_events(self, _: Now) -> Iterator[Record]:
        for cluster, at, result in self._outcomes:
            decided_at, requested = self._decisions.get(result.event_id, (at, {}))
            if error := result.error_msg:
                for group in _failed_groups(error, requested):
                    reason, message = _failure(error, group, requested.get(group, 1))
                    yield _event(cluster, at, _STATUS_MAP, reason, message, warning=True)
                continue
            self._reading.skip("autoscaler log entry", not requested)
            for group in requested:
                message = f"Scale-up of group {group}, decided at {decided_at:%Y-%m-%dT%H:%M:%SZ}, succeeded"
                yield _event(cluster, at, _STATUS_MAP, "ScaleUpSucceeded", message)

    def _no_scale_up(self, entry: Entry, at: datetime, refusal: _NoScaleUp) -> list[Record]:
        records: list[Record] = []
        for unhandled in refusal.unhandled_pod_groups:
            refusals = [*refusal.skipped_migs, *unhandled.skipped_migs, *unhandled.rejected_migs]
            by_group = {(each.mig.name, each.mig.zone): each.reason for each in refusals}
            counts = Counter(text for reason in by_group.values() for text in _reason_texts(reason))
            for reason in [refusal.reason, refusal.nap_failure_reason, *unhandled.nap_failure_reasons]:
                if reason and reason.message_id != _NO_AUTO_PROVISIONING:
                    counts.setdefault(_reason_texts(reason)[0], 1)
            pod = unhandled.pod_group.sample_pod
            message = "pod didn't trigger scale-up: " + ", ".join(f"{n} {text}" for text, n in counts.items())
            records.append(
                _event(
                    self._cluster(entry), at, ("Pod", pod.namespace, pod.name), "NotTriggerScaleUp", message
                )
            )
        return records


def _failed_groups(error: _Reason, requested: dict[str, int]) -> list[str]:
    by_name = {group.rpartition("/")[2]: group for group in requested}
    named = [by_name.get(each.rpartition("/")[2], each) for each in error.parameters if " " not in each]
    return [each for each in named if each in requested] or list(requested) or named or ["unknown"]


def _failure(error: _Reason, group: str, nodes: int) -> tuple[str, str]:
    if error.message_id == _TIMED_OUT:
        return "ScaleUpTimedOut", f"Nodes added to group {group} failed to register within the time allowed"
    cause = f"{error.message_id}; source errors: {', '.join(error.parameters)}"
    return "ScaleUpFailed", f"Failed adding {nodes} nodes to group {group} due to {cause}"


def _reason_texts(reason: _Reason) -> Sequence[str]:
    if reason.message_id == "no.scale.up.mig.failing.predicate":
        # The first parameter is the scheduler plugin's name.
        return reason.parameters[1:] or reason.parameters or [reason.message_id]
    if reason.message_id == "no.scale.up.mig.skipped":
        return reason.parameters or [reason.message_id]
    if reason.message_id == "no.scale.up.in.backoff":
        return ["in backoff after failed scale-up"]
    # Auto-provisioning gives the zone, the machine or the failed predicate only as parameters.
    return [
        f"{reason.message_id} ({' / '.join(reason.parameters)})" if reason.parameters else reason.message_id
    ]


def _group(mig: _Mig, entry: Entry) -> str:
    """The id that the autoscaler's events give the group, so that the two join."""
    project = entry.label("project_id")
    if not (project and mig.zone):
        return mig.name
    return (
        f"https://www.googleapis.com/compute/v1/projects/{project}/zones/{mig.zone}/instanceGroups/{mig.name}"
    )


def _time(seconds: int | None, entry: Entry) -> datetime:
    if seconds and 0 < seconds < 2**35:
        return datetime.fromtimestamp(seconds, UTC)
    if entry.timestamp is None:
        raise ValueError("it has no time")
    return entry.timestamp.astimezone(UTC)


def _event(
    cluster: str,
    at: datetime,
    about: tuple[str, str | None, str | None],
    reason: str,
    message: str,
    warning: bool = False,
) -> Record:
    message = redact_message(message)
    return EventRecord(
        cluster=cluster,
        uid=event_key(*about, reason, message, at),
        kind=about[0],
        namespace=about[1],
        name=about[2],
        warning=warning,
        reason=reason,
        message=message,
        component="cluster-autoscaler",
        first_seen=at,
        last_seen=at,
    )
