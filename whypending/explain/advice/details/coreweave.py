"""Wording for CoreWeave, which runs the machines itself. Its NodePools have counts and no launch template."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import NodeTrouble, ObjectState
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.records import COREWEAVE_POOL

_AUTOSCALER = "cluster-autoscaler-status"
_STATE = "node.coreweave.cloud/state"
_THEIRS = "Ask the platform team to take {pool} to CoreWeave, who boot its machines."
_FIXES = {
    "node_never_joined": _THEIRS,
    "node_never_ready": _THEIRS,
    "cloud_quota_exceeded": "Ask the platform team to compare the target of {pool} with the organisation's "
    "quota. CoreWeave drops whatever is beyond it, and may still report the quota as Under.",
    "cloud_stockout": "Leave the request in CoreWeave's queue, where it keeps its place, or ask the platform "
    "team for a pool of another instance type or zone.",
    "no_nodes": "Leave the selector as it is. Ask the platform team to raise targetNodes of {pool}, or to "
    "turn its autoscaling on.",
    "autoscaler_max_size": "Wait for running work, or ask the platform team to raise maxNodes of {pool}.",
}
_BAD_AFFINITY = "Ask the platform team to correct the node affinity of {pool}, which no machine meets."


def by_its_pool(detail: Detail, case: Case, around: Surroundings) -> Detail:
    """Add the NodePool's counts, and the fix that applies on CoreWeave, to a detail about a scale-up."""
    name = (case.scale_up and case.scale_up.node_pool) or case.node_pool
    pool = around.named(case, COREWEAVE_POOL, name)
    has_bad_affinity = any(
        "NodeAffinity" in each for each in (*case.messages, (pool and pool.conditions) or "")
    )
    fix = _BAD_AFFINITY if has_bad_affinity and case.cause == "scale_up_failed" else _FIXES.get(case.cause)
    fix = fix or (_THEIRS if case.named_owner == "provider" else None)
    is_by_hand = pool and packed.pairs(pool.details).get("autoscaling") != "true"
    return replace(
        detail,
        facts=[*detail.facts, _counts(pool), *_of_nodes(detail.nodes, case, around)],
        fix=fix.format(pool=f"NodePool {name}" if name else "the NodePool") if fix else detail.fix,
        without_checks=_AUTOSCALER if is_by_hand else detail.without_checks,
    )


def _of_nodes(names: Sequence[str], case: Case, around: Surroundings) -> Iterator[str | None]:
    """CoreWeave's lifecycle state for each new node, and the node's conditions that show trouble."""
    nodes = around.nodes(case) if names else None
    for node in [each for each in nodes.nodes if each.node in names][:2] if nodes else ():
        if (state := packed.value_of(node.labels, _STATE)) not in (None, "production"):
            yield f"CoreWeave has node {node.node} in the state {state}."
        yield wording.says(f"Node {node.node} reports", _reported(around.trouble(case, node.node)))


def _reported(trouble: NodeTrouble | None) -> str:
    """Its conditions that show trouble."""
    return wording.listed(
        f"{each.type}{'=False' * (each.status == 'False')} ({each.message or each.reason})"
        for each in packed.conditions(trouble.conditions if trouble else None)
        if each.type != "CWActive" and each.status == ("False" if each.type == "CWRegistered" else "True")
    )


def _counts(pool: ObjectState | None) -> str | None:
    if pool is None or pool.desired is None or pool.ready is None:
        return None
    coming = f", with {pool.queued_nodes} queued and {pool.booting_nodes} booting"
    is_counted = pool.queued_nodes is not None and pool.booting_nodes is not None
    return f"The pool has {pool.ready} of {wording.count(pool.desired, 'node')}{coming * is_counted}."


def cordoned(detail: Detail, reasons: Sequence[str], trouble: NodeTrouble | None) -> Detail:
    return replace(
        detail,
        lead="CoreWeave has cordoned the nodes that could run {name}.",
        facts=[
            *detail.facts,
            f"Its reason is {wording.listed(reasons)}.",
            wording.says("The first of them reports", _reported(trouble)),
        ],
        fix="Leave the cordon to CoreWeave, which would only set it again. It repairs or reboots a node once "
        "its pods have gone, so ask the platform team to move those off, and to ask CoreWeave's support if "
        "it does not come back.",
    )
