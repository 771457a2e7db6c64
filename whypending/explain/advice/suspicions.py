"""Finds a change made just before a problem, on the same pool or workload.

It is a suspect, never the cause.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.cluster.fit import untolerated
from whypending.analytics.cluster.pool_fit import is_group_of
from whypending.analytics.config import SKEW
from whypending.explain.load.changes import Rollout
from whypending.model import packed
from whypending.model.catalogue.entries import FailureClass

JUST_BEFORE = timedelta(minutes=30)
# The categories of failure that a node's software can cause, and those that a shortage of nodes can.
_OF_SOFTWARE = ("node", "runtime", "startup", "storage", "network", "unknown")
_OF_ROOM = ("capacity", "autoscaling")


class Harm(NamedTuple):
    """The facts about a problem that decide whether a change could have caused it."""

    cluster: str
    entry: FailureClass
    owner: str
    # When the problem began for anyone, and for this subject.
    began: datetime
    since: datetime
    # A function, because finding the pools is costly and is needed only if there is a change to test.
    pools: Callable[[], Collection[str]]
    nodes: Collection[str] = ()
    namespace: str | None = None
    workload: str | None = None
    # Its queue or node group.
    shared: str | None = None
    selector: str | None = None
    affinity: str | None = None
    tolerations: str | None = None


class Suspects:
    def __init__(self, rollouts: Iterable[Rollout]) -> None:
        self._by_cluster: defaultdict[str, list[Rollout]] = defaultdict(list)
        for each in sorted(rollouts, key=_time):
            self._by_cluster[each.edit.cluster].append(each)
        self._in_gaps = {
            cluster: [each for each in own if each.edit.gap_started_at]
            for cluster, own in self._by_cluster.items()
        }

    def before(self, harm: Harm) -> Rollout | None:
        """The last relevant change before the incident began, or else the last before this subject was
        affected."""
        for moment in dict.fromkeys((harm.began, harm.since)):
            for each in self._near(harm.cluster, moment):
                is_standing = each.undone_at is None or each.undone_at >= harm.since - SKEW
                if each.edit.restricts and is_standing and _bears_on(each, harm):
                    return each
        return None

    def relief(self, harm: Harm, ended_at: datetime) -> Rollout | None:
        """The last change between a problem's start and its end that could have ended it."""
        near = (each for each in self._near(harm.cluster, ended_at) if _time(each) > harm.began + SKEW)
        return next((each for each in near if _may_mend(each) and _bears_on(each, harm)), None)

    def _near(self, cluster: str, moment: datetime) -> list[Rollout]:
        """The changes shortly before a moment, latest first.

        That includes any made in a gap in watching that spans it.
        """
        own, last = self._by_cluster[cluster], moment + SKEW
        seen = own[bisect_left(own, moment - JUST_BEFORE, key=_time) : bisect_right(own, last, key=_time)]
        unseen = [each for each in self._in_gaps.get(cluster, ()) if each.edit.earliest <= last < _time(each)]
        return [*seen, *unseen][::-1]


def _time(rollout: Rollout) -> datetime:
    return rollout.edit.changed_at


def _may_mend(rollout: Rollout) -> bool:
    edit = rollout.edit
    return not edit.restricts or edit.field in ("image", "revision", "label", "node_image", "requirements")


def _bears_on(rollout: Rollout, harm: Harm) -> bool:
    edit, traits, category = rollout.edit, harm.entry.traits, harm.entry.category
    if edit.kind == "ResourceQuota":
        return "resource_quotas" in traits.rests_on and edit.namespace == harm.namespace
    if edit.kind == "ClusterQueue":
        return "queues" in traits.rests_on and edit.name == harm.shared
    if edit.namespace and (edit.namespace, edit.name) == (harm.namespace, harm.workload):
        return edit.field != "created"
    if edit.kind in ("Deployment", "StatefulSet") or category == "queueing":
        return False
    if edit.kind == "NodeGroup":
        is_own = edit.name == harm.shared or any(is_group_of(edit.name or "", it) for it in harm.pools())
        return category in _OF_ROOM and is_own
    return _of_nodes(rollout, harm)


def _of_nodes(rollout: Rollout, harm: Harm) -> bool:
    edit, category = rollout.edit, harm.entry.category
    if edit.field == "label" and not harm.nodes:
        # Compare label keys, not pools: after the change, the pod may no longer select the pool.
        key = (edit.before or edit.after or "").partition("=")[0]
        return any(demand.key == key for demand in packed.requirements(harm.selector, harm.affinity))
    is_of_software = edit.kind == "DaemonSet" or edit.field in ("node_image", "kubelet_version", "label")
    if is_of_software:
        could = category in _OF_SOFTWARE and not harm.entry.traits.is_mended_in_spec
    elif edit.field == "taint":
        is_kept_off = untolerated(edit.after or edit.before, harm.tolerations)
        could = bool(is_kept_off) and category in ("placement", "disruption", *_OF_ROOM)
    else:
        could = harm.owner != "workload" and category in ("disruption", *_OF_ROOM)
    if edit.kind == "Node" and harm.nodes:
        return could and not set(rollout.names).isdisjoint(harm.nodes)
    return could and not rollout.pools.isdisjoint(harm.pools())
