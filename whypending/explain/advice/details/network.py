"""Compares a Service's selector with the labels of the pods that it was probably meant for."""

from difflib import SequenceMatcher
from functools import cache

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import Neighbour
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed

_NEAR = 0.5


def no_endpoints(case: Case, around: Surroundings) -> Detail:
    service = around.named(case, "Service", case.name)
    if service is None or service.selector is None:
        return Detail()
    wanted, pods = packed.pairs(service.selector), around.neighbours(case)
    if not wanted:
        return Detail(
            facts=["It has no selector, so Kubernetes does not fill its endpoints."],
            fix="Give the Service a selector, or check whatever writes its EndpointSlices.",
        )
    selects = f"It selects {service.selector}"
    checks, values = ["kubectl get pods -n {namespace} -l {selector}"], [("selector", service.selector)]
    if matching := [pod.pod for pod in pods if wanted.items() <= packed.pairs(pod.labels).items()]:
        return Detail(
            facts=[f"{selects}, which matches {wording.named('pod', matching, 3)}; none is ready."],
            checks=checks,
            values=values,
            fix=f"The selector matches. Find why {matching[0]} is not ready; start with its probes.",
        )

    @cache
    def alike(one: str, other: str) -> float:
        return SequenceMatcher(None, one, other).ratio()

    def nearest(pod: Neighbour) -> list[tuple[float, str]]:
        """For each pair of the selector, the pod's label under that key, or with that value."""
        labels = packed.pairs(pod.labels)
        return [
            max(
                (
                    (alike(key, k) * alike(value, v), f"{k}={v}")
                    for k, v in labels.items()
                    if k == key or v == value
                ),
                default=(0.0, ""),
            )
            for key, value in wanted.items()
        ]

    def score(pod: Neighbour) -> float:
        return sum(likeness for likeness, _ in nearest(pod)) / len(wanted)

    best = max(pods, key=score, default=None)
    has = ",".join(label for _, label in nearest(best) if label) if best else ""
    facts = [f"{selects}, which no pod on record in its namespace has."]
    if best and has:
        facts.append(f"The nearest is pod {best.pod}, with {has}.")
    fix = f"If the Service is meant for {best.pod}, change its selector to {has}." if best else None
    return Detail(
        facts=facts, checks=checks, values=values, fix=fix if best and score(best) >= _NEAR else None
    )
