"""Builds a finding's chain of evidence: the events of the subject, its scale-ups and its nodes, in time
order."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.findings import Evidence
from whypending.explain.load import history
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import Conclusion, NodeLife, ScaleUp, Sighting, node_subject
from whypending.model.catalogue import Catalogue
from whypending.sql.client import Reader

MAX_LINKS = 16
_FIRST_LINKS = 5
_MAX_SCALE_UPS = 3
_MAX_NODES = 2
_MAX_MESSAGE = 2000
# Include a node's events from this long before and after the pod's problem.
_NEARBY = timedelta(minutes=10)


class Chains:
    def __init__(self, reader: Reader, catalogue: Catalogue, details: Mapping[Case, Detail]) -> None:
        self._traits, self._details = catalogue.traits, details
        nodes = {subject for case in details for subject in self._nodes_of(case)}
        ids = {each.scale_up_id for case in details for each in _told_scale_ups(case)}
        self._reports = history.scale_up_reports(reader, ids)
        heard = {each.scale_up_id for case in details for each in _told_scale_ups(case) if each.statements}
        self._statements = history.statements(reader, heard)
        self._lives = history.node_lives(reader, nodes)
        self._node_sightings = history.sightings(reader, nodes)

    def of(self, row: Conclusion, case: Case, own: Sequence[Sighting]) -> list[Evidence]:
        links = [_link(seen) for seen in own]
        if row.created_at:
            links.insert(0, Evidence(row.created_at, row.kind, row.name, "Created", ""))
        if row.placed_at and row.bound_by and row.created_at and all(s.reason != "Scheduled" for s in own):
            links.append(Evidence(row.placed_at, row.kind, row.name, "Scheduled", f"Bound to {row.node}"))
        has_trigger = any(seen.role == "trigger" for seen in own)
        for scale_up in _told_scale_ups(case):
            links += self._of_scale_up(scale_up, has_trigger, {link.message for link in links})
        for subject in self._nodes_of(case):
            links += self._of_node(subject, row)
        if row.since and case.message and not any(_tells(link, case.message) for link in links):
            links.append(Evidence(row.since, row.kind, row.name, "", case.message[:_MAX_MESSAGE]))
        return _bounded(sorted(dict.fromkeys(links), key=attrgetter("at")), case.message)

    def _nodes_of(self, case: Case) -> list[str]:
        names = [case.node] if case.node else self._details[case].nodes[:_MAX_NODES]
        return [node_subject(case.cluster, name) for name in names]

    def _of_scale_up(self, scale_up: ScaleUp, has_trigger: bool, told: set[str]) -> list[Evidence]:
        reports = self._reports[scale_up.scale_up_id]
        links = [_link(report) for report in (*reports, *self._statements[scale_up.scale_up_id])]
        kind = "NodeClaim" if scale_up.claim else "NodeGroup"
        name = scale_up.claim or wording.group_name(scale_up.node_group or "") or None
        if scale_up.requested_nodes and not has_trigger and all(r.role != "request" for r in reports):
            asked = f"{wording.count(scale_up.requested_nodes, 'node')} requested"
            links.append(Evidence(scale_up.triggered_at, kind, name, "ScaleUp", asked))
        if scale_up.ended_at is None or (cause := scale_up.failure_class) is None:
            return links
        joined, wanted = scale_up.joined_nodes or 0, scale_up.requested_nodes or 1
        if scale_up.message and scale_up.message not in told | {link.message for link in links}:
            links.append(Evidence(scale_up.ended_at, kind, name, "ScaleUpFailed", scale_up.message))
        elif not scale_up.message and joined < wanted and self._traits(cause).is_broken_machine:
            came = f"{joined} of {wanted} requested nodes"
            links.append(Evidence(scale_up.ended_at, kind, name, "DeadlinePassed", f"{came} had registered"))
        return links

    def _of_node(self, subject: str, row: Conclusion) -> list[Evidence]:
        if row.since is None:
            return []
        start, end = row.since - _NEARBY, row.ended_at + _NEARBY if row.ended_at else None

        def is_near(first: datetime, last: datetime) -> bool:
            return last >= start and (end is None or first <= end)

        # If the subject is not a pod on this node, the node is the cause, so show its whole history while
        # that lasts.
        is_suspect = row.node is None or row.kind == "Node"
        milestones = (link for life in self._lives[subject] for link in _milestones(life))
        faults = (_link(seen) for seen in self._node_sightings[subject] if seen.role == "fault")
        return [
            link
            for link in (*milestones, *faults)
            if (link.at and is_near(link.at, link.last_at or link.at)) or (is_suspect and end is None)
        ]


def _tells(link: Evidence, message: str) -> bool:
    """Whether a link already shows this message.

    A state with no message of its own is shown by its reason.
    """
    return message in link.message or message == link.reason or bool(link.message and link.message in message)


def _told_scale_ups(case: Case) -> list[ScaleUp]:
    latest = case.scale_ups[-_MAX_SCALE_UPS:]
    return [case.scale_up, *latest[1:]] if case.scale_up and case.scale_up not in latest else list(latest)


def _link(seen: Sighting) -> Evidence:
    message = wording.shortened(seen.message, _MAX_MESSAGE) if seen.message[_MAX_MESSAGE:] else seen.message
    name = wording.group_name(seen.name) if seen.name else None
    last_at = seen.last_at if seen.count > 1 else None
    return Evidence(seen.at, seen.kind, name, seen.reason, message, seen.count, last_at)


def _milestones(life: NodeLife) -> Iterable[Evidence]:
    steps = [
        (life.registered_at, "Registered"),
        (life.ready_at, "Ready"),
        (life.gpus_ready_at, "GPUsAdvertised"),
        (life.removed_at, "Removed"),
    ]
    return (Evidence(at, "Node", life.node, reason, "") for at, reason in steps if at)


def _bounded(links: list[Evidence], decisive: str) -> list[Evidence]:
    """Cut a long chain down to its first links, the decisive message and its latest links."""
    if len(links) <= MAX_LINKS:
        return links
    kept = set(range(_FIRST_LINKS))
    kept.update([place for place, link in enumerate(links) if decisive and link.message == decisive][-1:])
    for place in reversed(range(len(links))):
        if len(kept) < MAX_LINKS:
            kept.add(place)
    return [links[place] for place in sorted(kept)]
