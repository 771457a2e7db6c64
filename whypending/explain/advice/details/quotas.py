"""A namespace's quota: whether the pod could ever fit it, and what uses it up."""

import re

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import Waiting
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.quantities import parse_quantity

_BOUND = r"(maximum|minimum) (\S+) usage per (Container|Pod) is (\d[\w.]*\w|\d)"
_AMOUNTS = r"requested: (\S+), used: (\S+), limited: (\S+)"
_AMOUNT = r"([^=,]+)=(\d{1,30}(?:\.\d{1,9})?(?:[KMGTPE]i|[mkMGTPE])?)"


def exceeded(case: Case, around: Surroundings) -> Detail:
    name = wording.search(r"(?:exceeded|failed) quota: ([\w.-]*\w)", case.messages)
    quota = around.named(case, "ResourceQuota", name)
    figures = packed.pairs(quota.details if quota else None)
    used = [
        f"{figures.get(f'used.{resource}', '0')} of {limit} {resource}"
        for key, limit in figures.items()
        if key.startswith("hard.") and (resource := key.removeprefix("hard.")) in case.message
    ]
    return Detail(
        facts=[
            f"ResourceQuota {name} has used {wording.listed(used)}." if used else None,
            _of_pending_pods(case, around),
            wording.says("The refusal", case.message.rpartition("is forbidden: ")[2]),
        ],
        fix=_fix(case, f"ResourceQuota {name}" if name else "the quota"),
    )


def _of_pending_pods(case: Case, around: Surroundings) -> str | None:
    own = [each for each in around.at(case, Waiting) if each.namespace == case.namespace]
    gpus = sum(each.gpus * each.pods for each in own if f"{each.gpu_resource}=" in case.message)
    return (
        f"Pods that are still Pending count against it, with {wording.count(gpus, 'GPU')}." if gpus else None
    )


def _unset(message: str) -> list[str]:
    """The fields that a quota requires and the pod lacks. A bare `cpu` or `memory` means the request."""
    named = re.sub(r" for: [^;]*", "", message.partition("must specify ")[2])
    fields = re.findall(r"(?:(requests|limits)\.)?(cpu|memory)", named)
    return [f"{field or 'requests'}.{resource}" for field, resource in fields]


def _within_the_range(case: Case) -> str | None:
    bounds = [
        f"at {'most' if side == 'maximum' else 'least'} {amount} {resource} for "
        f"{'each container' if scope == 'Container' else 'the whole pod'}"
        for side, resource, scope, amount in re.findall(_BOUND, case.message)
    ]
    if not bounds:
        return None
    return (
        f"In {case.template}, set the request and limit to {wording.listed(bounds)}, or ask the "
        "LimitRange's owner to widen it."
    )


def will_make_room(refusal: str) -> bool:
    """Whether the pod would be let in once others have ended."""
    match = re.search(_AMOUNTS, refusal)
    return match is not None and not _too_large(match)


def _amounts(refusal: re.Match[str]) -> list[dict[str, str]]:
    """What was asked for, what is used, and the limits."""
    return [dict(re.findall(_AMOUNT, each)) for each in refusal.groups()]


def _too_large(refusal: re.Match[str]) -> list[str]:
    asked, _, limits = _amounts(refusal)
    both = (name for name in asked if name in limits)
    return [name for name in both if parse_quantity(asked[name]) > parse_quantity(limits[name])]


def _fix(case: Case, quota: str) -> str | None:
    if "to match these scopes" in case.message:
        return (
            "The cluster admits this priority class only where a quota names it. Ask the platform team for a "
            f"ResourceQuota with that scope in the namespace, or use another priority class in "
            f"{case.template}."
        )
    if unset := _unset(case.message):
        return f"Set {wording.listed(unset)} on every container in {case.template}, as {quota} requires."
    if not (match := re.search(_AMOUNTS, case.message)):
        return _within_the_range(case)
    _, used, limits = _amounts(match)
    if too_large := _too_large(match):
        most = wording.listed(f"{limits[name]} {name}" for name in too_large)
        taken = wording.listed(f"{used[name]} {name}" for name in too_large if used.get(name, "0") != "0")
        return (
            f"One pod asks for more than all of {quota}, so stopping other work cannot help. Ask for at most "
            f"{most} in {case.template}, or ask the quota's owner to raise it."
        ) + (f" It must also fit beside the {taken} that other pods use." if taken else "")
    return (
        f"Wait for other pods in the namespace to end, or delete idle or Pending ones, or ask the owner of "
        f"{quota} to raise it. The pods are then created within about 20 minutes."
    )
