"""Causes that the scheduler reports in the same words."""

from whypending.explain.load.cases import Case
from whypending.explain.load.surroundings import Surroundings
from whypending.model.records import AUTOSCALER_STATUS, COREWEAVE_POOL, KARPENTER_POOL


def of(case: Case, around: Surroundings) -> str | None:
    """A sentence about the other cause, if the record cannot rule it out."""
    has = around.coverage.has
    if case.cause == "insufficient_gpu" and not has(case, "Node"):
        return "A failed device plugin gives the same message as GPUs that are in use."
    has_pools = any(has(case, kind) for kind in (AUTOSCALER_STATUS, KARPENTER_POOL, COREWEAVE_POOL))
    # An autoscaler that refuses the pod has tested it against its pools at zero too.
    is_ruled_out = case.node or case.latest("refusal") or (has_pools and has(case, "Node"))
    if case.cause == "node_affinity_mismatch" and not is_ruled_out:
        return "A pool that is scaled to zero gives the same message as a wrong selector."
    return None
