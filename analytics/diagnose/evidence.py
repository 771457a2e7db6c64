"""The input to the rules for one subject. Subjects with equal input are diagnosed only once."""

from datetime import datetime
from typing import Literal, NamedTuple

from whypending.analytics.clock import Clock
from whypending.analytics.diagnose.rules import Cause


class Evidence(NamedTuple):
    """One thing reported about the subject, checked against the state of the cluster at that time."""

    at: datetime
    # verdict    a scheduler, or a queue, will not place it
    # refusal    an autoscaler will not add a node for it
    # scale_up   a scale-up that it waits for
    # outlook    what an autoscaler's silence means
    # deadlock   its gang and others each hold part of what they need
    # standing   what a queue's silence means
    # check      what an admission check says of a job that has its quota
    # revision   the true cause of its fault of the class `revises`
    # retry      it is one of a Job's pods that fail one after another, and the Job is `past_at` it then
    # shortfall  its pods are refused, and lack `gpus`. Unless it is `confirmed`, its Deployment says the same
    source: Literal[
        "verdict", "refusal", "scale_up", "outlook", "deadlock", "standing", "check", "revision", "retry",
        "shortfall",
    ]  # fmt: skip
    # Null for a refusal that tested no group against the pod.
    failure_class: str | None
    # Every class that the message shows, separated by commas.
    classes: str | None = None
    revises: str | None = None
    # `rule`, `inferred` and `doubts` are set if a rule has already checked the message against the cluster.
    rule: str | None = None
    inferred: bool | None = False
    doubts: str | None = None
    message: str | None = None
    # When the message was checked against the nodes, whether the nodes or pools confirm its class, and how
    # many nodes it counted. `due` evidence is a prediction: it counts only once Nodes were watched up to
    # `at`.
    checked_at: datetime | None = None
    confirmed: bool | None = False
    nodes_total: int | None = None
    due: bool | None = False
    # For a scale-up: it failed to give this pod a node, is still running, or delivered nodes that the pod did
    # not get.
    failed: bool | None = False
    under_way: bool | None = False
    delivered_at: datetime | None = None
    scale_up_id: str | None = None
    node_group: str | None = None
    node_pool: str | None = None
    # The autoscaler would now try another capacity type.
    has_fallback: bool | None = False
    # For an outlook: there is direct evidence that the autoscaler is down, beyond its silence about this pod.
    is_outage: bool | None = False
    named_owner: str | None = None
    past_at: datetime | None = None
    cause_detail: str | None = None
    gpus: int | None = None

    def shows(self, failure_class: str) -> bool:
        return failure_class in (self.classes or "").split(",")

    def cause(self, failure_class: str | None = None, doubt: str | None = None) -> Cause | None:
        """Convert to a `Cause`. It is marked as inferred if it is given a different class or a doubt."""
        if (chosen := failure_class or self.failure_class) is None:
            return None
        return Cause(
            chosen,
            self.rule,
            bool(self.inferred or doubt or chosen != self.failure_class),
            "\n".join(filter(None, (self.doubts, doubt))) or None,
            self.named_owner if chosen == self.failure_class else None,
            self.message,
            self.checked_at,
            self.scale_up_id,
            self.node_group,
            self.node_pool,
            self.cause_detail if chosen == self.failure_class else None,
        )


class Fault(NamedTuple):
    """One sighting of something wrong other than a wait."""

    at: datetime
    failure_class: str
    classes: str | None = None
    reason: str = ""
    message: str = ""
    until: datetime | None = None
    # It comes from the object's status, not from an event, and lasts until the status changes.
    standing: bool = False
    # It is a predicted missed deadline, and counts only once Nodes were watched up to `at`.
    due: bool = False
    inferred: bool = False
    # It is a symptom that another message should explain.
    vague: bool = False


class Wait(NamedTuple):
    """A stretch in which the subject waited for one thing."""

    # A pod waits behind its `gates`, for `placement`, and in `startup`. A job that has no pods yet waits
    # in its `queue`, and then for its admission `checks`.
    stage: Literal["gates", "placement", "startup", "queue", "checks"]
    started_at: datetime
    ended_at: datetime | None = None
    # The wait follows an eviction, after which the queue delays the job before it requeues it.
    is_back_off: bool | None = False


class Subject(NamedTuple):
    clock: Clock
    is_pod: bool = True
    # The object itself is on record, and not only events about it.
    has_record: bool = True
    # Printed text may not say when a pod was created.
    has_age: bool = True
    # The pod has not started yet, so its faults stay open even if their events stop.
    is_unstarted: bool = False
    # The pod is known from events alone, and they have stopped.
    fell_silent: bool = False
    gates: str | None = None
    # One of the pod's scheduling gates belongs to a queue.
    gated_by_queue: bool = False
    # The pod's only gate is one that a queue normally lifts at once.
    gates_pass: bool | None = False
    # The pod is in a native Kubernetes PodGroup. The scheduler reports nothing until all the group's pods
    # exist.
    is_in_native_gang: bool | None = False
    # The pod's full spec is on record, and it has never had a `PodScheduled` condition.
    is_unjudged: bool | None = False
    # The pod has failed, and its Job may try again with another pod.
    is_failed_try: bool | None = False
    waits: tuple[Wait, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    faults: tuple[Fault, ...] = ()
