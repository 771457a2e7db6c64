"""The PodGroups of Volcano, KAI, coscheduling and Kubernetes, which differ in a few fields."""

from msgspec import Raw, field

from whypending.ingest.decoding.objects import Object, Status
from whypending.ingest.decoding.packing import pack_conditions
from whypending.ingest.decoding.resources import amounts_of, packed_amounts_of
from whypending.ingest.decoding.shapes import ABSENT, Condition, Int32, Shape
from whypending.model.records import ObjectRecord


class _Gang(Shape):
    min_count: Int32 | None = None


class _Policy(Shape):
    gang: _Gang | None = None


class _Spec(Shape):
    min_member: Int32 | None = None
    min_resources: Raw = ABSENT
    queue: str | None = None
    priority: Int32 | None = None
    priority_class_name: str | None = None
    # Set on a native Kubernetes PodGroup.
    scheduling_policy: _Policy | None = None


class _Reason(Shape):
    reason: str | None = None
    message: str | None = None


class _KaiCondition(Condition):
    reasons: list[_Reason] | None = None

    def by_reason(self) -> list[Condition]:
        return [
            Condition(self.type, self.status, each.reason, each.message, self.last_transition_time)
            for each in self.reasons or [_Reason(self.reason, self.message)]
        ]


class _Status(Status):
    scheduling_conditions: list[_KaiCondition] | None = None


class PodGroup(Object):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status | None = None

    def fill(self, record: ObjectRecord) -> None:
        spec, status = self.spec, self.status or _Status()
        gang = spec.scheduling_policy.gang if spec.scheduling_policy else None
        record.min_pods = gang.min_count if gang else spec.min_member
        record.pods, record.gpus = record.min_pods, amounts_of(bytes(spec.min_resources)).gpus
        record.requests = packed_amounts_of(bytes(spec.min_resources))
        record.queue = spec.queue or None
        record.priority, record.priority_class = spec.priority, spec.priority_class_name or None
        of_kai = [each for condition in status.scheduling_conditions or () for each in condition.by_reason()]
        # Keep these out of `conditions`, which the engine reads as current: `Unschedulable` stays true after
        # the wait.
        record.group_conditions = pack_conditions((status.conditions or []) + of_kai)
        record.conditions = None
