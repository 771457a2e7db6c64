"""The context of a finding, apart from its cause: its pools, a change just before it, and a suspect node."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from whypending.analytics.cluster.pool_fit import is_group_of
from whypending.explain import wording
from whypending.explain.advice.suspicions import Harm
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import Conclusion, SuspectNode
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue.entries import FailureClass
from whypending.model.providers import POOL_LABELS


def pools_of(case: Case, around: Surroundings) -> set[str]:
    """The pool of the subject's node, or else the pools that it waits for. Nodes with no pool count as ""."""
    if case.node:
        life = around.life(case, case.node)
        return {life.node_pool or ""} if life else set()
    needs, nodes = case.needs, around.nodes(case)
    demands = packed.requirements(needs.selector, needs.affinity)
    selected = (
        value for it in demands if it.key in POOL_LABELS and it.operator == "In" for value in it.values
    )
    named = filter(None, (case.node_pool, *(each.node_pool for each in case.scale_ups), *selected))
    return {
        *named,
        *nodes.pools(nodes.wanted(needs.selector, needs.affinity, needs.tolerations, needs.gpu_resource)),
    }


def is_in_pool(pool: str, case: Case, around: Surroundings) -> bool:
    group = wording.group_name(case.node_group or "")
    return bool(is_group_of(group, pool)) or pool in pools_of(case, around)


def harm_of(row: Conclusion, case: Case, around: Surroundings, incident: str | None) -> Harm | None:
    if row.since is None:
        return None
    return Harm(
        row.cluster,
        around.entry,
        row.named_owner or around.entry.owner,
        min(started_at(incident), row.since) if incident else row.since,
        row.since,
        partial(pools_of, case, around),
        [row.node] if row.node else (),
        row.namespace,
        row.workload,
        wording.group_name(row.cause_subject or ""),
        case.needs.selector,
        case.needs.affinity,
        case.needs.tolerations,
    )


def started_at(incident: str) -> datetime:
    """An incident's start time, which its id ends with in hexadecimal."""
    return datetime.fromtimestamp(int(incident.partition("-")[2], 16), UTC)


def suspect_node(row: Conclusion, entry: FailureClass, suspects: Sequence[SuspectNode]) -> SuspectNode | None:
    """The suspect node that may have caused this failure, of a pod on it or of a job whose pods failed on
    it."""
    own = (
        it for it in suspects if it.explains(entry, row.node, f"{row.namespace}/{row.workload}", row.since)
    )
    return next(own, None) if row.kind != "Node" else None


def accusation(node: SuspectNode) -> str:
    peers = f"{node.peer_failure_share:.0%}"
    return (
        f"Node {node.node} is suspect: {node.failed_pods:,} of its {node.pods:,} recent pods have failed, of "
        f"{node.workloads:,} workloads, against {peers} of the pods on other nodes."
    )
