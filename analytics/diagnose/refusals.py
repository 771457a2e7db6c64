"""Rules that check an autoscaler's refusal against its pools.

The message gives a reason for every pool, and most of those are pools that the pod was never meant for.
"""

from typing import NamedTuple

from whypending.analytics.autoscalers.adapter import Refused
from whypending.analytics.diagnose.options import CLASS_OF_STATE, Option, candidates, names
from whypending.analytics.diagnose.rules import Cause, Rule
from whypending.model.catalogue import Catalogue

_TAINT, _TOO_LARGE, _MAXIMUM = "untolerated_taint", "no_matching_node_group", "autoscaler_max_size"


class Refusal(NamedTuple):
    # Every class that the message shows, starting with the one from the latest filter.
    classes: tuple[str, ...]
    said: Refused = Refused()
    options: tuple[Option, ...] = ()
    wants_gpus: bool = False
    # The pod has tolerations beyond the defaults that Kubernetes gives every pod.
    has_tolerations: bool = False


def without_bystanders(it: Refusal) -> Refusal:
    """Drop the "backoff" and "at maximum" classes if they are only about pools that the pod could not have
    used."""
    if not it.options:
        return it
    said = it.said
    limited = [
        each._replace(state="at_maximum") if each.fit.name in said.limited_pools else each
        for each in it.options
    ]
    counted = {"backoff": said.in_backoff, "at_maximum": said.at_maximum + len(said.limited_pools)}
    unrelated = set()
    for state, count in counted.items():
        skipped = [each for each in limited if each.state == state]
        if state == "at_maximum" and said.has_cluster_limit:
            skipped, count = limited, max(said.groups, 1)
        if 0 < count <= len(skipped) and all(each.fit.fits is False for each in skipped):
            unrelated.add(CLASS_OF_STATE[state])
    return it._replace(classes=tuple(c for c in it.classes if c not in unrelated), options=tuple(limited))


def its_pool_cannot_grow(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """A pool that the pod is meant for is in backoff (`scale_up_backoff`), at its maximum or a limit
    (`autoscaler_max_size`), or not Ready (`scale_up_failed`)."""
    for state, failure_class in CLASS_OF_STATE.items():
        for pool in candidates(it.options):
            # Karpenter's message does not name these causes: it silently skips a pool that is not Ready, and
            # instance types that would exceed a limit.
            is_unsaid = state == "not_ready" or pool.fit.name in it.said.small_pools
            is_meant = pool.fit.is_likely or is_unsaid
            if pool.state == state and is_meant and (failure_class in it.classes or is_unsaid):
                if pool.fit.fits and pool.fit.name in it.said.limited_pools:
                    return Cause(failure_class, node_pool=pool.fit.name)
                doubt = (
                    f"The autoscaler did not test the pod against pool {pool.fit.name}, so it may not fit."
                )
                cause = _inferred(failure_class, pool, doubt)
                return cause._replace(message=pool.message) if state == "not_ready" else cause
    return None


def its_machine_would_pass_a_limit(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """Karpenter finds no instance type in a pool that has one with the pod's GPUs, and the pool's limits
    are partly used. The machine would probably exceed them: `autoscaler_max_size`."""
    for pool in it.options:
        if it.wants_gpus and pool.fit.fits and pool.is_partly_used and pool.fit.name in it.said.small_pools:
            doubt = f"Karpenter does not say that the limits of pool {pool.fit.name} rule the machine out."
            return _inferred(_MAXIMUM, pool, doubt)
    return None


def cluster_is_at_its_limit(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """The pod is meant for a pool, and the autoscaler reports a cluster-wide limit: `autoscaler_max_size`."""
    meant = [each for each in candidates(it.options) if each.fit.is_likely]
    if not (meant and it.said.has_cluster_limit):
        return None
    doubt = f"The autoscaler does not say which groups the limit stops. The pod is for {names(meant)}."
    return _inferred(_MAXIMUM, meant[0], doubt)


def its_pool_is_too_small(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """Every pool that the pod selects has nodes that are smaller than its requests:
    `no_matching_node_group`."""
    selected = [each for each in it.options if each.fit.selected is not False]
    chosen = [each for each in selected if each.fit.is_chosen] or (selected if _knows_every_pool(it) else [])
    if not chosen or not all(map(_is_too_small, chosen)):
        return None
    doubt = f"The size of the machines is taken from what {names(chosen)} last had or declared."
    return Cause(_TOO_LARGE, inferred=True, doubts=doubt)


def its_pool_is_tainted(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """A pool that the pod selects, or that has its GPUs, has a taint that the pod does not tolerate:
    `untolerated_taint`. If the pool's taints are not on record, it is enough that the autoscaler blames a
    taint and no other reason fits that pool."""
    if any(each.fit.fits for each in it.options):
        return None
    was_too_small = bool(it.said.too_small) or _skipped_some(it)
    for pool in _maybe_tainted(it):
        fit = pool.fit
        has_what_it_needs = fit.has_gpus if it.wants_gpus else fit.has_room and fit.is_gpu_pool is False
        if fit.untolerated and (fit.is_chosen or (fit.selected and has_what_it_needs)):
            doubt = f"The taints of pool {fit.name} were last {', '.join(fit.untolerated)}."
            return _inferred(_TAINT, pool, doubt)
        is_only_one = all(each.fit.is_chosen for each in it.options if each.fit.selected is not False)
        if _TAINT in it.classes and fit.is_chosen and fit.selected and is_only_one and not was_too_small:
            doubt = f"The taints of pool {fit.name} are not on record, and the autoscaler names none."
            return _inferred(_TAINT, pool, doubt)
    return None


def gpu_pools_are_tainted(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """The pod requests GPUs, and the only pools that may have them are tainted: `untolerated_taint`."""
    suspects = [each for each in _maybe_tainted(it) if each.fit.is_gpu_pool is not False]
    if not (it.wants_gpus and _TAINT in it.classes and suspects) or _skipped_some(it):
        return None
    tested = [each.fit for each in it.options if each.fit.tolerated and each.fit.selected]
    if any(fit.is_gpu_pool for fit in tested):
        return None
    small = it.said.too_small + len(it.said.small_pools)
    have_no_gpus = 0 < small <= sum(fit.is_gpu_pool is False for fit in tested)
    if it.has_tolerations and not have_no_gpus:
        return None
    doubt = f"Whether the pod would fit the tainted pools is not on record. They may be {names(suspects)}."
    return Cause(_TAINT, inferred=True, doubts=doubt)


def no_pool_is_selected(it: Refusal, catalogue: Catalogue) -> Cause | None:
    """The pod's selector matches none of the autoscaler's pools: `node_affinity_mismatch`."""
    if _knows_every_pool(it) and all(each.fit.selected is False for each in it.options):
        return Cause("node_affinity_mismatch")
    return None


RULES: tuple[Rule[Refusal, Cause], ...] = (
    its_pool_cannot_grow,
    its_machine_would_pass_a_limit,
    cluster_is_at_its_limit,
    its_pool_is_too_small,
    its_pool_is_tainted,
    gpu_pools_are_tainted,
    no_pool_is_selected,
)


def _knows_every_pool(it: Refusal) -> bool:
    """Whether we have a state for every pool that the message counts or names.

    One known only by a trigger has none.
    """
    listed = {each.fit.name for each in it.options if each.state}
    count = sum(each.state is not None for each in it.options)
    return count >= max(it.said.groups, 1) and it.said.small_pools | it.said.limited_pools <= listed


def _skipped_some(it: Refusal) -> bool:
    return "scale_up_backoff" in it.classes or _MAXIMUM in it.classes


def _is_too_small(pool: Option) -> bool:
    return pool.fit.has_gpus is False or pool.fit.has_room is False


def _maybe_tainted(it: Refusal) -> list[Option]:
    suitable = (each for each in it.options if each.fit.selected is not False and not _is_too_small(each))
    return [each for each in suitable if not each.fit.tolerated]


def _inferred(failure_class: str, pool: Option, doubt: str) -> Cause:
    return Cause(failure_class, inferred=True, doubts=doubt, node_pool=pool.fit.name)
