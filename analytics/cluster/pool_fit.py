"""Whether a pod would fit a new node of a pool: True, False, or None if unknown, which is never a cause."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from whypending.analytics.cluster import machines
from whypending.analytics.cluster.fit import Shape, meets, untolerated
from whypending.analytics.cluster.templates import Pool, Template
from whypending.model import packed
from whypending.model.packed import NODE_NAME, Requirement
from whypending.model.providers import CONTROLLER_LABEL, POOL_LABELS, ZONE_LABELS

# Labels that identify one node. A new node never has the value that an existing one had.
_OF_ONE_NODE = (NODE_NAME, "kubernetes.io/hostname")
_MACHINE_KEYS = ("/instance-type", "/instance-family", "/instance-category")
_WHOLE_GPU = "nvidia.com/gpu"
# In a group's name, GKE cuts the cluster and pool names to 32 characters in all. Older EKS omits the pool.
_CUT_NAME = re.compile(r"gk[e3]-(.{33,})-[0-9a-f]{8}-grp")
_NAMELESS = re.compile(r"eks-[0-9a-f-]{36}")


class Size(NamedTuple):
    cpu: float | None = None
    memory: int | None = None


class PoolFit(NamedTuple):
    name: str
    fits: bool | None
    selected: bool | None
    untolerated: tuple[str, ...] = ()
    tolerated: bool | None = None
    # Whether a new node would have the GPUs that the pod requests, and the CPU and memory.
    has_gpus: bool | None = None
    has_room: bool | None = None
    # The pool meets at least one requirement of the pod's selector or affinity, and is not known to fail any.
    is_chosen: bool = False
    is_gpu_pool: bool | None = None

    @property
    def is_likely(self) -> bool:
        """The pod fits, or it selects this pool and nothing on record rules the pool out."""
        return bool(self.fits) or (self.fits is None and self.is_chosen)


@lru_cache(maxsize=16_384)
def fit_of(shape: Shape, size: Size, pool: Pool) -> PoolFit:
    met = list(_demands_met(shape, pool))
    selected = _all(met)
    tolerated = _answer(pool, partial(_would_tolerate, shape))
    taints = next((each.taints for each in pool if each.taints is not None), None)
    has_gpus = _answer(pool, partial(_has_gpus, shape)) if shape.gpu_resource else True
    has_room = _answer(pool, partial(_has_room, size))
    return PoolFit(
        pool[0].pool,
        # Few pods are too large for their pool, so assume enough CPU and memory if the size is unknown.
        _all([selected, tolerated, has_gpus, has_room is not False]),
        selected,
        () if tolerated else tuple(map(str, untolerated(taints, shape.tolerations))),
        tolerated,
        has_gpus,
        has_room,
        selected is not False and True in met,
        _WHOLE_GPU in (taints or "") or _answer(pool, _has_any_gpu),
    )


def is_selected(shape: Shape, pool: Pool) -> bool | None:
    return _all(_demands_met(shape, pool))


def _demands_met(shape: Shape, pool: Pool) -> Iterator[bool | None]:
    """Whether the pool meets each requirement of the selector, and then the affinity as a whole."""

    def meets_all(demands: Iterable[Requirement]) -> Iterator[bool | None]:
        return (_answer(pool, partial(_would_meet, demand)) for demand in demands)

    yield from meets_all(packed.selector_demands(shape.selector))
    if by_terms := [_all(meets_all(term)) for term in packed.affinity_terms(shape.affinity) if term]:
        is_met = True in by_terms or any(each.requirements == shape.affinity for each in pool)
        yield is_met or (None if None in by_terms else False)


def is_group_of(group: str, pool: str) -> bool | None:
    """Whether an autoscaler's node group is this pool: it has the pool's name, or a cloud's name built
    from it."""
    if group == pool or re.search(rf"-{re.escape(pool)}-(?:[0-9a-f]{{8}}|NodeGroup)", group):
        return True
    cut = _CUT_NAME.fullmatch(group)
    may_be = cut and any(cut[1].endswith(f"-{pool[:length]}") for length in range(1, len(pool)))
    return None if may_be or _NAMELESS.fullmatch(group) else False


def _answer(pool: Pool, ask: Callable[[Template], bool | None]) -> bool | None:
    """Ask the pool's templates in order, and return the first answer that is not unknown.

    If the pool is declared (a NodePool), ignore a "no" from its past nodes or pods, since it may launch other
    machine types.
    """
    is_declared = pool[0].source == "declaration"
    answers = ((ask(each), is_declared and each is not pool[0]) for each in pool)
    return next((said for said, is_sample in answers if said or (said is False and not is_sample)), None)


def _would_meet(demand: Requirement, template: Template) -> bool | None:
    if demand.key in _OF_ONE_NODE:
        return meets("", demand)
    value = packed.value_of(template.labels, demand.key)
    if template.labels is None or template.source in ("status", "trigger"):
        return _by_name(demand, template.pool) if value is None else meets(value, demand)
    if template.source == "node":
        # A zone that does not match is inconclusive: the pool's other nodes may be in other zones.
        return meets(value, demand) or (None if demand.key in ZONE_LABELS else False)
    if value is not None or demand.key in POOL_LABELS:
        return meets(value, demand)
    allowed = [each for each in packed.requirements(None, template.requirements) if each.key == demand.key]
    if choices := [value for each in allowed if each.operator == "In" for value in each.values]:
        return any(all(meets(choice, each) for each in (demand, *allowed)) for choice in choices)
    is_open = allowed or template.requirements is None or CONTROLLER_LABEL.match(demand.key)
    return None if is_open else meets(None, demand)


def _by_name(demand: Requirement, group: str) -> bool | None:
    """Judge a requirement on a pool-name label from the node group's name alone."""
    if demand.key not in POOL_LABELS or demand.operator != "In":
        return None
    answers = {is_group_of(group, name) for name in demand.values}
    return True if True in answers else None if None in answers else False


def _would_tolerate(shape: Shape, template: Template) -> bool | None:
    if template.taints is not None:
        return not untolerated(template.taints, shape.tolerations)
    suffice = template.tolerations
    return (suffice is not None and {*packed.items(suffice)} <= {*packed.items(shape.tolerations)}) or None


def _has_gpus(shape: Shape, template: Template) -> bool | None:
    wanted = max(shape.gpus, 1)
    if template.source == "declaration":
        most = _largest(machines.most_gpus, template)
        return None if most is None or (most and shape.gpu_resource != _WHOLE_GPU) else most >= wanted
    offered = packed.pairs(template.resources).get(shape.gpu_resource or "", "0")
    if template.resources is None or not offered.isdecimal():
        return None
    return int(offered) >= wanted or _falls_short(template)


def _has_any_gpu(template: Template) -> bool | None:
    return _has_gpus(Shape(gpu_resource=_WHOLE_GPU), template)


def _has_room(size: Size, template: Template) -> bool | None:
    if template.source == "declaration":
        cores = _largest(machines.most_cores, template)
        return False if cores and (size.cpu or 0) > cores else None
    if template.cpu is None or template.memory is None:
        return None
    is_enough = (size.cpu or 0) <= template.cpu and (size.memory or 0) <= template.memory
    return is_enough or _falls_short(template)


def _falls_short(template: Template) -> bool | None:
    """The answer when a template is too small: unknown if it comes from a pod, whose requests are only a
    minimum."""
    return None if template.source == "trigger" else False


def _largest(most: Callable[[Iterable[str]], int | None], template: Template) -> int | None:
    return min((size for names in _machines(template) if (size := most(names)) is not None), default=None)


def _machines(template: Template) -> Iterator[tuple[str, ...]]:
    """Each list of instance types, families or categories to which a declared pool restricts its nodes."""
    for demand in packed.requirements(template.labels, template.requirements):
        if demand.operator == "In" and demand.key.endswith(_MACHINE_KEYS):
            yield demand.values


def _all(answers: Iterable[bool | None]) -> bool | None:
    is_known = True
    for answer in answers:
        if answer is False:
            return False
        is_known &= answer is not None
    return is_known or None
