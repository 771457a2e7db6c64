"""A problem without the name of the pod that has it, so that replicas are explained once."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.explain.load.rows import Conclusion, Exit, Problem, ScaleUp, Sighting, Stall

# A cause's time is rounded to seconds, so the cluster state behind it may be up to a second later.
_SLACK = timedelta(seconds=1)


class Remark(NamedTuple):
    """One message about the subject. `times` counts the repeats of a trigger, and is 0 for any other role."""

    role: str | None
    message: str
    times: int


class Case(Problem, frozen=True, cache_hash=True):
    """One problem to explain. For a pod, `name` and `uid` are null, so that its replicas have equal cases."""

    is_open: bool
    # The time at which to look at the cluster: now or, for a problem that has ended, when it began.
    moment: datetime | None
    exit: Exit | None
    stall: Stall | None
    remarks: tuple[Remark, ...]
    # The scale-up behind the cause, and all the scale-ups that the subject waited for.
    scale_up: ScaleUp | None
    scale_ups: tuple[ScaleUp, ...]

    def latest(self, role: str) -> str:
        """The last message in this role, or an empty one."""
        return next((remark.message for remark in reversed(self.remarks) if remark.role == role), "")

    @property
    def messages(self) -> list[str]:
        """The decisive message, then the others that showed trouble, newest first."""
        return [self.message, *(remark.message for remark in reversed(self.remarks))]

    @property
    def resubmission(self) -> str | None:
        """The extra step, if any, that makes a change to the pod template take effect."""
        kind = self.workload_kind if self.workload else None
        if kind == "StatefulSet":
            return "Then delete the pod, since a StatefulSet does not replace one that is not Ready."
        if kind == "CronJob":
            return "Then delete its Job, which keeps the old template."
        if kind and kind.endswith(("Job", "JobSet")):
            return f"A {kind}'s pod template cannot be edited: delete it and submit it again."
        is_bare = kind is None and self.kind == "Pod" and self.needs.has_record
        return "Most of a pod's spec cannot be edited: delete it and submit it again." if is_bare else None

    @property
    def template(self) -> str:
        """Where a change to the pod's spec belongs."""
        if not self.workload:
            return "the pod's spec"
        role = f" ({self.needs.role})" if self.needs.role else ""
        return f"the pod template of {self.workload_kind or 'workload'} {self.workload}{role}"


def case_of(
    row: Conclusion,
    sightings: Sequence[Sighting],
    scale_ups: Sequence[ScaleUp],
    exits: Sequence[Exit],
    stalls: Sequence[Stall],
) -> Case:
    shared = {name: getattr(row, name) for name in Problem.__struct_fields__}
    if row.kind in ("Pod", None):
        shared |= {"kind": "Pod", "name": None, "uid": None}
    # Round to seconds, so that replicas rejected within the same second have equal cases.
    shared["evidence_at"] = row.evidence_at and row.evidence_at.replace(microsecond=0)
    began = row.since + _SLACK if row.since else row.ended_at
    return Case(
        **shared,
        is_open=row.ended_at is None,
        moment=began if row.ended_at else row.clock,
        exit=next(iter(exits), None),
        stall=next(iter(stalls), None),
        remarks=tuple(
            Remark(seen.role, seen.message, seen.count * (seen.role == "trigger"))
            for seen in sightings
            if seen.role
        ),
        scale_up=next((each for each in scale_ups if each.scale_up_id == row.scale_up_id), None),
        scale_ups=tuple(scale_ups),
    )
