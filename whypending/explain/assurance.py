"""What to say when no finding is open.

We say "all clear" only if the records show that pods are healthy, since a false all-clear makes people stop
looking.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from whypending.analytics.config import START_PATIENCE
from whypending.explain import wording
from whypending.explain.advice import templates
from whypending.explain.advice.checks import Access
from whypending.explain.findings import Query
from whypending.explain.load import selecting, sight
from whypending.explain.load.sight import Look, Unsettled
from whypending.sql.client import Reader

_SHOWN = 5
_NAMESPACED = "pods,events,jobs,deployments,statefulsets"
_SETTLE = f"kubectl get {_NAMESPACED} -n {{namespace}} -o json | whypending explain -f - --now now"
_OF_THE_CLUSTER = _SETTLE.replace("-n {namespace}", "-A")
_DESCRIBE = "kubectl describe {kind} -n {namespace} {name}"


class Assurance(NamedTuple):
    is_clear: bool
    # What was examined or, if that cannot show health, why not and which command would.
    text: str


def assess(reader: Reader, query: Query, access: Mapping[str, Access]) -> Assurance:
    looks, unsettled = sight.looks(reader, query), sight.unsettled(reader, query)
    # A fleet always has pods that are starting, so allow them time. A pod asked for by name must be Ready.
    patience = 0 if query.target else START_PATIENCE.total_seconds()
    doubtful = [each for each in unsettled if each.seconds is None or each.seconds >= patience]
    blind = [each for each in looks if not (each.has_pod_list or each.pods or each.settled)]
    if doubtful:
        first = doubtful[0]
        told = [_describe(each) for each in doubtful[:_SHOWN]]
        told += [f"{len(doubtful) - _SHOWN:,} more are not Ready either."] * (len(doubtful) > _SHOWN)
        is_whole = any(it.cluster == first.cluster and it.has_pod_list and it.has_events for it in looks)
        names = {"kind": first.kind.lower(), "namespace": first.namespace, "name": first.name}
        says_more = (is_whole and not first.is_from_text) or first.kind == "Node"
        template = _DESCRIBE if first.name and says_more else _SETTLE
        return _cannot_tell(told, template, names, access.get(first.cluster))
    if blind or not looks:
        where = f" in {wording.listed(each.cluster for each in blind)}" if len(looks) > 1 else ""
        template = _OF_THE_CLUSTER if query.node else _SETTLE
        names = {"namespace": selecting.target_of(query)[0]}
        told = [*sight.statements(reader, query), f"No pod is on record{where}."]
        return _cannot_tell(told, template, names, access.get(blind[0].cluster) if blind else None)
    return Assurance(True, _looked_at(looks, len(unsettled)))


def _cannot_tell(
    reasons: Sequence[str], template: str, names: templates.Values, access: Access | None
) -> Assurance:
    access = access or Access()
    values = {**names, "context": access.context, "kubeconfig": access.kubeconfig}
    command = templates.command(template, values) or templates.command(_SETTLE, {})
    return Assurance(
        False,
        f"Cannot tell whether anything is held up. {' '.join(reasons)}\nThis would settle it: {command}",
    )


def _describe(it: Unsettled) -> str:
    who = f"{it.kind} {'/'.join(filter(None, (it.namespace, it.name)))}" if it.name else f"A {it.kind}"
    age = f", after {wording.duration(it.seconds)}" if it.seconds and it.kind != "Node" else ""
    return " ".join(filter(None, (f"{who} {it.state}{age}.", wording.says("The kubelet says", it.stall))))


def _looked_at(looks: Sequence[Look], starting: int) -> str:
    seen = [
        wording.count(sum(each.pods for each in looks), "pod"),
        wording.count(nodes, "node") if (nodes := sum(each.nodes for each in looks)) else None,
        wording.count(settled, "workload") if (settled := sum(each.settled for each in looks)) else None,
        "their events" if all(each.has_events for each in looks) else None,
    ]
    where = f" in {len(looks)} clusters" if len(looks) > 1 else ""
    oldest = min(filter(None, (each.clock for each in looks)), default=None)
    when = f", as of {wording.moment(oldest)}" if oldest else ""
    young = f" Still starting, for under five minutes: {starting:,}." if starting else ""
    return f"Looked at {wording.listed(filter(None, seen))}{where}{when}.{young}"
