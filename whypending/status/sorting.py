"""Sorts a cluster's findings into sections: broken, waiting, for owners to fix, and recovered."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from whypending.analytics.cluster.fit import NodeSet
from whypending.explain import wording
from whypending.explain.advice.suspicions import Harm
from whypending.explain.advice.urgencies import urgency
from whypending.model.catalogue import UNKNOWN, Catalogue
from whypending.model.catalogue.entries import FailureClass
from whypending.present.clusters import Cluster
from whypending.status import outages
from whypending.status.outages import Fault, Loss, Outage
from whypending.status.rows import LATELY, FindingGroup


@dataclass(eq=False)
class Group:
    """The findings, and perhaps the outage, behind one line of the screen."""

    section: str
    entry: FailureClass
    outage: Outage | None = None
    members: list[FindingGroup] = field(default_factory=list)

    @property
    def open(self) -> list[FindingGroup]:
        return [each for each in self.members if each.ended_at is None]

    @property
    def owner(self) -> str:
        if self.outage and (self.outage.suspect or self.entry.owner == "workload"):
            return "platform"
        return next((each.named_owner for each in self.open if each.named_owner), self.entry.owner)

    @property
    def since(self) -> datetime | None:
        if self.outage and self.outage.since:
            # Pods were already waiting for a new node before its deadline passed and it counted as broken.
            waits = (each.since for each in self.open if each.cause == self.entry.id)
            return min(filter(None, (self.outage.since, *waits)))
        # A fault dates from the first pod that it hit, even one that has gone. A wait dates from the oldest
        # pod still waiting.
        members = self.members if self.section in ("broken", "recovered") else self.open
        return min(filter(None, (each.since for each in members)), default=None)

    @property
    def ended_at(self) -> datetime | None:
        ends = [each.ended_at for each in self.members] + [self.outage.ended_at if self.outage else None]
        return max(filter(None, ends), default=None) if self.section == "recovered" else None

    def trend(self, clock: datetime) -> str:
        if self.since and self.since >= clock - LATELY:
            return "new"
        losses = self.outage.losses if self.outage else []
        more = sum(bool(each.since and each.since >= clock - LATELY) for each in losses)
        work = [each for each in self.members if each.is_work]
        more += sum(each.began_lately * (each.ended_at is None) - each.ended_lately for each in work)
        return "growing" if more > 0 else "easing" if more < 0 else "steady"


class Sorter:
    def __init__(self, cluster: Cluster, catalogue: Catalogue) -> None:
        self._cluster, self._catalogue, self._nodes = cluster, catalogue, cluster.nodes
        self._by_name = {node.node: node for node in cluster.nodes.nodes}
        self._wanted = cache(self._nodes.wanted)
        self._members: Callable[[Outage], NodeSet] = cache(lambda it: self._nodes.with_names(it.names))

    def groups(self, found: Sequence[Outage], finding_groups: Sequence[FindingGroup]) -> list[Group]:
        found = [*found, *self._reported(found, finding_groups)]
        of_outages = {
            each: Group(
                "recovered" if each.ended_at else "broken", self._entry(each.fault.failure_class), each
            )
            for each in sorted(found, key=lambda it: (it.ended_at is not None, -it.gpus))
        }
        on_node = {name: each for each in reversed(of_outages) for name in each.names}
        others: dict[object, Group] = {}
        for each in finding_groups:
            entry = self._entry(each.cause)
            if outage := self._outage_of(each, on_node, of_outages):
                of_outages[outage].members.append(each)
                continue
            section = {"owner": "owners"}.get(name := urgency(entry, each), name)
            shared = (each.namespace, each.name) if section != "broken" else _shared(each)
            others.setdefault((section, each.cause, shared), Group(section, entry)).members.append(each)
        for group in others.values():
            if not group.open:
                group.section = "recovered" if _has_recovered(group) else "over"
            elif group.section == "waiting" and not any(each.is_work for each in group.open):
                group.section = "over"
        return [each for each in (*of_outages.values(), *others.values()) if each.section != "over"]

    def pools_of(self, finding_groups: FindingGroup) -> set[str]:
        if node := self._by_name.get(finding_groups.node or ""):
            return {node.node_pool or ""}
        wanted = (
            self._wanted_by(finding_groups) if finding_groups.kind == "Pod" and not finding_groups.node else 0
        )
        named = self._cluster.pool_of_group(wording.group_name(finding_groups.cause_subject or ""))
        return {*filter(None, (finding_groups.node_pool, named)), *self._nodes.pools(wanted)}

    def harm(self, group: Group) -> Harm | None:
        if (since := group.since) is None:
            return None
        cluster, outage = self._cluster.name, group.outage
        if outage:
            return Harm(
                cluster,
                group.entry,
                group.owner,
                since,
                outage.since or since,
                lambda: {outage.pool or ""},
                outage.names,
            )
        it = max(group.open or group.members, key=lambda each: (each.gpus, each.subjects))
        return Harm(
            *(cluster, group.entry, group.owner, since, since),
            pools=lambda: self.pools_of(it),
            nodes=[each.node for each in group.members if each.node],
            namespace=it.namespace,
            workload=it.name,
            shared=wording.group_name(it.cause_subject or ""),
            selector=it.selector,
            affinity=it.affinity,
            tolerations=it.tolerations,
        )

    def _entry(self, name: str) -> FailureClass:
        return self._catalogue.classes.get(name) or self._catalogue.classes[UNKNOWN]

    def _wanted_by(self, it: FindingGroup) -> NodeSet:
        return self._wanted(it.selector, it.affinity, it.tolerations, it.gpu_resource)

    def _reported(self, found: Sequence[Outage], finding_groups: Iterable[FindingGroup]) -> list[Outage]:
        """Outages for nodes that still look healthy but have an open finding of their own."""
        known = {name for each in found if not each.ended_at for name in each.names}
        faulty = {
            each.node or "": each for each in finding_groups if each.kind == "Node" and each.ended_at is None
        }
        return outages.gathered(
            (Fault(each.cause, f"with {each.cause}"), Loss(node, node.size or 0, each.since))
            for name, each in faulty.items()
            if name not in known and (node := self._by_name.get(name))
        )

    def _outage_of(
        self,
        it: FindingGroup,
        on_node: dict[str, Outage],
        every: Collection[Outage],
    ) -> Outage | None:
        entry = self._entry(it.cause)
        for each in every:
            if each.suspect and each.suspect.explains(entry, it.node, f"{it.namespace}/{it.name}", it.since):
                return each
        if (own := on_node.get(it.node or "")) and self._explains(own, it):
            return own
        is_about_room = entry.category in ("capacity", "placement") and urgency(entry, it) != "owner"
        if it.kind != "Pod" or (it.node and it.ended_at is None):
            return None
        for each in every:
            is_current = it.ended_at is not None or not each.ended_at
            # Blame the outage only if its GPUs would be enough for the pods. Otherwise they would be waiting
            # anyway.
            would_start = not entry.traits.ends_by_waiting or 0 < it.gpus <= each.gpus
            is_alike = it.cause == each.fault.failure_class and urgency(entry, it) != "owner"
            is_behind = is_current and not each.suspect and (is_alike or (is_about_room and would_start))
            if is_behind and self._wanted_by(it) & self._members(each):
                return each
        return None

    def _explains(self, outage: Outage, it: FindingGroup) -> bool:
        """Whether the outage explains a finding on one of its nodes."""
        is_current = it.ended_at is not None or not outage.ended_at
        is_later = not (it.ended_at and outage.since and it.ended_at < outage.since - LATELY)
        is_of_nodes = it.kind == "Node" or self._entry(it.cause).category in ("node", "disruption")
        return is_current and is_later and is_of_nodes


def subject_of(group: Group) -> str | None:
    """The node group, queue or other thing that the group's findings share.

    None for a workload, which is listed anyway.
    """
    first = group.members[0]
    is_own = first.is_work and group.entry.traits.incident_subject in ("workload", "cluster")
    return None if is_own else wording.group_name(_shared(first) or "") or None


def _shared(it: FindingGroup) -> str | None:
    """The key for grouping faults.

    A pool's own finding gets the same key as those of the pods that wait for the pool.
    """
    return it.cause_subject if it.is_work or it.kind in ("Node", "NodeGroup") else it.name


def _has_recovered(group: Group) -> bool:
    """Whether to list an ended group as recovered.

    Routine node events such as drains count only if they hit GPU work.
    """
    hit = [each for each in group.members if each.has_recovered and not each.is_daemon]
    is_routine = group.entry.traits.is_routine_on_nodes and not any(it.gpus and it.is_work for it in hit)
    return group.section == "broken" and bool(hit) and not is_routine


def held_up(group: Group) -> dict[tuple[str | None, str | None], tuple[int, int, str | None]]:
    """The pods, GPUs and team of each affected workload.

    A job's finding and its pods' findings count the same GPUs, so the larger is taken.
    """
    is_past = group.section == "recovered" or (group.outage and group.outage.suspect)
    pods, teams = Counter[tuple[str | None, str | None]](), {}
    gpus: defaultdict[tuple[str | None, str | None], Counter[bool]] = defaultdict(Counter)
    for each in group.members if is_past else group.open:
        if each.is_work and not (each.is_daemon and group.outage):
            key, is_pod = (each.namespace, each.name), each.kind in ("Pod", None)
            pods[key] += each.subjects * is_pod
            # A pod whose finding has ended no longer waits for GPUs.
            gpus[key][is_pod] += each.gpus * (each.ended_at is None or group.section == "recovered")
            teams[key] = each.team
    # Also list jobs that failed on the suspect node but are still retrying, and so have no finding yet.
    for name in group.outage.suspect.failed_workloads if group.outage and group.outage.suspect else ():
        namespace, _, workload = name.partition("/")
        teams.setdefault((namespace, workload), None)
    return {key: (pods[key], max(gpus[key].values(), default=0), team) for key, team in teams.items()}
