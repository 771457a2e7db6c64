"""A pod's required affinity and spread rules. Preferences never hold a pod up, and are dropped."""

import msgspec
from msgspec import field

from whypending.ingest.decoding.packing import as_text, pack_pairs
from whypending.ingest.decoding.shapes import Scalar, Shape
from whypending.ingest.redaction import redact_value

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MATCHES_NO_NODE = "metadata.name In "


class _Expression(Shape):
    key: str = ""
    operator: str = ""
    values: list[Scalar] | None = None


class _Selector(Shape):
    match_labels: dict[str, Scalar] | None = None
    match_expressions: list[_Expression] | None = None
    match_fields: list[_Expression] | None = None


class _NodeSelector(Shape):
    node_selector_terms: list[_Selector] | None = None


class _NodeAffinity(Shape):
    required: _NodeSelector | None = field(default=None, name=_REQUIRED)


class _Rule(Shape):
    topology_key: str = ""
    label_selector: _Selector | None = None
    when_unsatisfiable: str | None = None


class _PodAffinity(Shape):
    required: list[_Rule] | None = field(default=None, name=_REQUIRED)


class _Affinity(Shape):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: _PodAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None


class _Scope(_Expression):
    key: str = field(default="", name="scopeName")


class _Scopes(Shape):
    match_expressions: list[_Scope] | None = None


_SCOPES = msgspec.json.Decoder(_Scopes | None)
_AFFINITY = msgspec.json.Decoder(_Affinity | None)
_SPREAD = msgspec.json.Decoder(list[_Rule] | None)
_NODE_SELECTOR = msgspec.json.Decoder(_NodeSelector | None)
_REQUIREMENTS = msgspec.json.Decoder(list[_Expression] | None)


def placement_of(raw_affinity: bytes, raw_spread: bytes) -> tuple[str, str]:
    """The packed node affinity and topology rules."""
    affinity = _AFFINITY.decode(raw_affinity) or _Affinity()
    required = affinity.node_affinity.required if affinity.node_affinity else None
    terms = (
        {_selector(term) or _MATCHES_NO_NODE for term in required.node_selector_terms or ()}
        if required
        else ()
    )
    rules = [("spread", rule) for rule in _SPREAD.decode(raw_spread) or ()]
    for name, section in (("affinity", affinity.pod_affinity), ("anti-affinity", affinity.pod_anti_affinity)):
        if section:
            rules += [(name, rule) for rule in section.required or ()]
    lines = {
        f"{name}\t{rule.topology_key}\t{_selector(rule.label_selector or _Selector())}"
        for name, rule in rules
        if rule.when_unsatisfiable != "ScheduleAnyway"
    }
    return ";".join(sorted(terms)), "\n".join(sorted(lines))


def requirements_of(raw: bytes) -> str:
    """Karpenter's requirements, packed as one term of an affinity."""
    return _selector(_Selector(match_expressions=_REQUIREMENTS.decode(raw)))


def scopes_of(names: list[str], raw_selector: bytes) -> str:
    """A ResourceQuota's scopes, packed as one term of an affinity."""
    selected = (_SCOPES.decode(raw_selector) or _Scopes()).match_expressions or []
    return _selector(_Selector(match_expressions=[*selected, *(_Expression(it, "Exists") for it in names)]))


def pinned_node(raw_node_selector: bytes) -> str | None:
    """The one node that a selector names, if it does."""
    match (_NODE_SELECTOR.decode(raw_node_selector) or _NodeSelector()).node_selector_terms:
        case [_Selector(match_fields=[_Expression("metadata.name", "In", [str(node)])])]:
            return node
    return None


def _selector(selector: _Selector) -> str:
    expressions = sorted(map(_expression, (selector.match_expressions or []) + (selector.match_fields or [])))
    return ",".join(filter(None, [pack_pairs(selector.match_labels), *expressions]))


def _expression(expression: _Expression) -> str:
    head = f"{expression.key} {expression.operator}"
    if not expression.values:
        return head
    return f"{head} {'|'.join(sorted(redact_value(expression.key, as_text(v)) for v in expression.values))}"
