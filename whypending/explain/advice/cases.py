"""A problem without the name of the pod that has it, so that replicas are explained once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.explain.load.rows import Conclusion, Exit, Needs, ScaleUp, Sighting

# A cause is dated by whole seconds, and the state that gave rise to it may be a moment younger.
_SLACK = timedelta(seconds=1)


class Remark(NamedTuple):
    """Something that was said about the subject. Only a trigger's repeats are counted."""

    role: str | None
    classes: str | None
    reason: str
    message: str
    times: int


class Case(NamedTuple):
    cluster: str
    provider: str
    kind: str | None
    namespace: str | None
    # Null for a pod.
    name: str | None
    uid: str | None
    workload_kind: str | None
    workload: str | None
    node: str | None
    cause: str
    contributing: tuple[str, ...]
    message: str
    is_open: bool
    # When the surroundings are looked at: now, or for an ended problem when it began.
    moment: datetime | None
    needs: Needs
    exit: Exit | None
    remarks: tuple[Remark, ...]
    # The scale-up that the cause rests on, and all that the subject waited for.
    scale_up: ScaleUp | None
    scale_ups: tuple[ScaleUp, ...]
    node_group: str | None
    node_pool: str | None

    def latest(self, role: str) -> str:
        """The last message in this role, or an empty one."""
        return next((remark.message for remark in reversed(self.remarks) if remark.role == role), "")

    @property
    def messages(self) -> list[str]:
        """The decisive message, then the others that showed trouble, newest first."""
        return [self.message, *(remark.message for remark in reversed(self.remarks))]

    @property
    def template(self) -> str:
        """Where a change to the pod's spec belongs."""
        if not self.workload:
            return "the pod's spec"
        role = f" ({self.needs.role})" if self.needs.role else ""
        return f"the pod template of {self.workload_kind or 'workload'} {self.workload}{role}"


@dataclass(frozen=True, kw_only=True)
class Detail:
    """What one case adds to its class's own words. Only `lead` and `checks` are templates."""

    # Replaces the class's summary. It holds no text from a cluster.
    lead: str | None = None
    facts: Sequence[str | None] = ()
    # These come before the class's own, and hold no text from a cluster either.
    checks: Sequence[str] = ()
    # Further placeholders for the checks. A check with one that is null is left out.
    values: Sequence[tuple[str, str | None]] = ()
    # Replaces the class's fix.
    fix: str | None = None
    yaml: str | None = None
    # It happened once and ended the pod, although its class is usually a wait.
    is_final: bool = False
    # The nodes that the story is about, where the subject is not on one.
    nodes: Sequence[str] = ()
    # What this case had to do without, beyond the kinds that were not on record.
    limits: Sequence[str] = ()


def case_of(
    row: Conclusion, sightings: Sequence[Sighting], scale_ups: tuple[ScaleUp, ...], last_exit: Exit | None
) -> Case:
    is_pod, is_open = row.kind in ("Pod", None), row.ended_at is None
    began = row.since + _SLACK if row.since else row.ended_at
    return Case(
        cluster=row.cluster,
        provider=row.provider,
        kind="Pod" if is_pod else row.kind,
        namespace=row.namespace,
        name=None if is_pod else row.name,
        uid=None if is_pod else row.uid,
        workload_kind=row.workload_kind,
        workload=row.workload,
        node=row.node,
        cause=row.root_cause,
        contributing=tuple(filter(None, (row.contributing or "").split(","))),
        message=row.message or "",
        is_open=is_open,
        moment=row.clock if is_open else began,
        needs=row.needs,
        exit=last_exit,
        remarks=tuple(
            Remark(seen.role, seen.classes, seen.reason, seen.message, seen.count * (seen.role == "trigger"))
            for seen in sightings
            if seen.role
        ),
        scale_up=next((each for each in scale_ups if each.scale_up_id == row.scale_up_id), None),
        scale_ups=scale_ups,
        node_group=row.node_group,
        node_pool=row.node_pool,
    )
