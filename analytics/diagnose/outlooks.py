"""Rules for a pending pod that has no event from an autoscaler. None of these cases produces an event."""

from typing import NamedTuple

from whypending.analytics.diagnose.options import CLASS_OF_STATE, Option, names
from whypending.analytics.diagnose.rules import Cause, Rule
from whypending.model.catalogue import Catalogue

UNAVAILABLE = "autoscaler_unavailable"


class Outage(NamedTuple):
    message: str
    doubts: str | None = None
    due: bool | None = False


class Outlook(NamedTuple):
    # The pod's `options.candidates`. Those that can grow all belong to one autoscaler, described by the next
    # fields.
    pools: tuple[Option, ...] = ()
    outage: Outage | None = None
    priority: int | None = 0
    lowest_priority: int | None = None
    # The autoscaler publishes no status, and should have emitted an event for the pod by now.
    is_overdue: bool = False
    # The ProvisioningRequest that the pod consumes, unless it is already provisioned.
    request: str | None = None


def request_is_pending(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """The pod consumes a ProvisioningRequest that has neither failed nor been provisioned:
    `waiting_for_node`."""
    if it.request is None:
        return None
    doubt = f"Only the conditions of ProvisioningRequest {it.request} show whether nodes will come."
    return Cause("waiting_for_node", inferred=True, doubts=doubt)


def no_pool_can_grow(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """Every pool that could take the pod is at its maximum (`autoscaler_max_size`), in backoff
    (`scale_up_backoff`) or not Ready (`scale_up_failed`)."""
    if not it.pools or not all(each.is_stuck for each in it.pools):
        return None
    pool = min(it.pools, key=lambda each: list(CLASS_OF_STATE).index(each.state or ""))
    if not (pool.fit.is_likely or pool.state == "not_ready"):
        return None
    doubt = f"The autoscaler has said nothing of this pod. The cause is the state of pool {pool.fit.name}."
    return _cause(CLASS_OF_STATE[pool.state or ""], [pool], doubt, pool.message)


def priority_is_too_low(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """The pod's priority is below cluster-autoscaler's default cutoff of -10: `expendable_priority`."""
    if it.lowest_priority is None or (it.priority or 0) >= it.lowest_priority or not _growing(it):
        return None
    doubt = f"The autoscaler's cutoff is not on record, and is taken to be the default, {it.lowest_priority}."
    return _cause("expendable_priority", _growing(it), doubt)


def autoscaler_is_out(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """cluster-autoscaler's status is stale, deleted or `Unhealthy`, or Karpenter is blocked by a NodeClaim
    that cannot launch: `autoscaler_unavailable`."""
    if it.outage is None or not _growing(it):
        return None
    doubt = it.outage.doubts or "The autoscaler never tested the pod, so it may not grow a pool for it."
    return _cause(UNAVAILABLE, _growing(it), doubt, it.outage.message)


def autoscaler_is_silent(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """Events are being recorded, and Karpenter has emitted none for the pod in 90 seconds:
    `autoscaler_unavailable`."""
    if not (it.is_overdue and _growing(it)):
        return None
    doubt = "Only its silence shows that the autoscaler is not at work. Its own pods and log will tell."
    return _cause(UNAVAILABLE, _growing(it), doubt)


def autoscaler_has_yet_to_act(it: Outlook, catalogue: Catalogue) -> Cause | None:
    """A pool could grow for the pod, and the autoscaler may still act: `waiting_for_node`, for ten minutes
    at most."""
    if not (growing := _growing(it)):
        return None
    doubt = f"The autoscaler has not answered yet, and may refuse. It could grow {names(growing)}."
    return _cause("waiting_for_node", growing, doubt)


RULES: tuple[Rule[Outlook, Cause], ...] = (
    request_is_pending,
    no_pool_can_grow,
    priority_is_too_low,
    autoscaler_is_out,
    autoscaler_is_silent,
    autoscaler_has_yet_to_act,
)


def _growing(it: Outlook) -> list[Option]:
    return [each for each in it.pools if not each.is_stuck]


def _cause(failure_class: str, pools: list[Option], doubt: str, message: str | None = None) -> Cause:
    pool = pools[0].fit.name if pools[0].fit.is_likely else None
    return Cause(failure_class, inferred=True, doubts=doubt, message=message, node_pool=pool)
