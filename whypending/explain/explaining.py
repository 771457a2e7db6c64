"""Assembles a finding from its class's text, the case's details, the chain of evidence and the limits."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from whypending.analytics.config import NEVER
from whypending.explain import wording
from whypending.explain.advice import checks, circumstances, details, endings, limits, templates, undoing
from whypending.explain.advice.chains import Chains
from whypending.explain.advice.checks import Access
from whypending.explain.advice.details.unexplained import escalation
from whypending.explain.advice.suspicions import JUST_BEFORE, Harm, Suspects
from whypending.explain.advice.urgencies import urgency
from whypending.explain.findings import Finding, Query
from whypending.explain.load import changes, history, selecting
from whypending.explain.load.cases import Case, case_of
from whypending.explain.load.rows import Conclusion, SuspectNode
from whypending.explain.load.surroundings import Coverage, Surroundings
from whypending.model.catalogue import UNKNOWN, Catalogue, load_catalogue
from whypending.sql.client import Reader

# The prefix for the fix of a problem that is over.
NO_NEED = "Nothing is needed now. If it recurs: "
_ANY_EVENTS = "kubectl get events -n {namespace}"
_WAITS = ("placement", "capacity", "queueing", "autoscaling")
_AS_STORED = (
    "kind", "namespace", "name", "workload_kind", "workload", "node", "since", "ended_at", "rule", "team"
)  # fmt: skip


def explain(
    reader: Reader,
    catalogue: Catalogue,
    query: Query,
    *,
    unnamed_cluster: str | None = None,
    access: Mapping[str, Access] | None = None,
) -> list[Finding]:
    """One finding for each subject that the query asks for, open ones first.

    `unnamed_cluster` is a name that was made up for input that names none. Findings give null in its place.
    `access` is by cluster.
    """
    rows = selecting.select(reader, query)
    return _findings(reader, catalogue, rows, unnamed_cluster, access or {}, query.pool) if rows else []


def explain_subjects(
    reader: Reader, catalogue: Catalogue, subjects: list[str], since: datetime
) -> list[Finding]:
    """The findings of these subjects that are open or ended after `since`, loaded together in a few
    queries."""
    rows = selecting.of_subjects(reader, subjects, since)
    return _findings(reader, catalogue, rows, None, {}) if rows else []


def _findings(
    reader: Reader,
    catalogue: Catalogue,
    rows: list[Conclusion],
    unnamed_cluster: str | None,
    access: Mapping[str, Access],
    pool: str | None = None,
) -> list[Finding]:
    subjects = [row.subject for row in rows]
    sightings, scale_ups = history.sightings(reader, subjects), history.scale_ups(reader, subjects)
    exits = history.exits(reader, [row.subject for row in rows if row.kind == "Pod" and row.node])
    stalls = history.stalls(reader, [row.subject for row in rows if row.cause == UNKNOWN and row.node])
    cases = [
        case_of(row, sightings[row.subject], scale_ups[row.subject], exits[row.subject], stalls[row.subject])
        for row in rows
    ]
    by_cause, coverage, advice = defaultdict(list), Coverage(reader), dict[Case, _Advice]()
    for case in dict.fromkeys(cases):
        by_cause[case.cause].append(case)
    for alike in by_cause.values():
        around = Surroundings(reader, catalogue, coverage, alike)
        advice |= {case: _Advice(case, around, access.get(case.cluster, Access())) for case in alike}
    chains = Chains(reader, catalogue, {case: each.detail for case, each in advice.items()})
    incidents, findings = history.incidents(reader, subjects), []
    incident_ids = [next((it.name for it in incidents[f"{row.subject}/{row.cause}"]), None) for row in rows]
    harms = [
        circumstances.harm_of(row, case, advice[case].around, incident)
        for row, case, incident in zip(rows, cases, incident_ids, strict=True)
    ]
    suspects, phases = _suspects(reader, harms, coverage), history.phases(reader, subjects)
    have_run = (row for row in rows if row.node or catalogue.traits(row.cause).defers_to_pods)
    bad_nodes = history.suspect_nodes(reader, {row.cluster for row in have_run})
    wanted = {
        case for case, own in advice.items() if not pool or circumstances.is_in_pool(pool, case, own.around)
    }
    for row, case, incident, harm in zip(rows, cases, incident_ids, harms, strict=True):
        if case not in wanted:
            continue
        own, until = advice[case], row.placed_at or row.clock
        owner, change = row.named_owner or own.entry.owner, harm and suspects.before(harm)
        values = {**own.values, "name": wording.group_name(row.name) if row.name else None}
        is_unnamed, is_watched = row.cluster == unnamed_cluster, row.cluster in coverage.watched_clusters
        finding = Finding(
            **{name: getattr(row, name) for name in _AS_STORED},
            cluster=None if is_unnamed else row.cluster,
            # With no node on record, nothing says which cloud a paste is from.
            provider=None if is_unnamed and row.provider == "other" and own.settle else row.provider,
            state="open" if case.is_open else "ended",
            wait_seconds=_seconds(row.created_at, until) if row.created_at and until else None,
            root_cause=row.cause,
            cause_detail=row.cause_detail,
            contributing=list(row.contributing),
            confidence="inferred" if row.inferred else "observed",
            owner=owner,
            summary=own.summary(values, endings.sentence(row, own.entry, own.detail, sightings[row.subject])),
            evidence=chains.of(row, case, sightings[row.subject]),
            checks=own.checks(values),
            fix=own.fix(values, row),
            role=row.needs.role,
            gpus=row.gpus_asked,
            incident_id=incident,
            data_age_seconds=data_age(row.clock) if row.clock and is_watched else None,
            limits=[*(row.doubts or "").splitlines(), *own.limits, *own.detail.limits],
            urgency=urgency(own.entry, row),
            suspect_change=change and undoing.described(change, own.access),
        )
        for each in phases[row.subject]:
            setattr(finding, f"{each.phase}_seconds", round(each.seconds, 6))
        if node := circumstances.suspect_node(row, own.entry, bad_nodes[row.cluster]):
            _blame_the_node(finding, node)
        findings.append(finding)
    return findings


def _suspects(reader: Reader, harms: list[Harm | None], coverage: Coverage) -> Suspects:
    """Load the changes near these problems, for watched clusters only: a file does not say when a change
    was made."""
    watched = [harm for harm in harms if harm and harm.cluster in coverage.watched_clusters]
    if not watched:
        return Suspects([])
    since = min(harm.began for harm in watched) - JUST_BEFORE
    return Suspects(changes.load(reader, {harm.cluster for harm in watched}, since, NEVER))


def _blame_the_node(finding: Finding, node: SuspectNode) -> None:
    finding.suspect_node, finding.urgency = node.node, "broken"
    finding.summary += f" {circumstances.accusation(node)}"
    step = "cordon it and look into it" if node.in_service else "look into it, and run the pod again"
    finding.fix = (
        f"Suspect the node first: ask the platform team to {step}. If it fails elsewhere too: {finding.fix}"
    )


def _seconds(earlier: datetime, later: datetime) -> float:
    return max((later - earlier).total_seconds(), 0)


def data_age(clock: datetime) -> float:
    seconds = _seconds(clock, datetime.now(UTC))
    # Round old ages to minutes, so that two answers in a row are identical.
    return seconds // 1 if seconds < 600 else seconds // 60 * 60


class _Advice:
    """The advice for one case, shared by identical pods.

    Methods take `values` with the subject's name added.
    """

    def __init__(self, case: Case, around: Surroundings, access: Access) -> None:
        self.case, self.entry, self.detail = case, around.entry, details.describe(case, around)
        self.around, self.access = around, access
        self.limits, self.settle = limits.gaps(case, around)
        node = case.node or next(iter(self.detail.nodes), None)
        own = {"kind": case.kind, "namespace": case.namespace, "node": node}
        own |= {"container": case.exit.container if case.exit else None}
        own |= {"context": access.context, "kubeconfig": access.kubeconfig}
        self.values = templates.cloud_names(case) | own | dict(self.detail.values)
        unwanted = self.detail.without_checks
        usual = (each for each in self.entry.checks_for(case.provider) if not (unwanted and unwanted in each))
        self._checks = checks.suited([*self.detail.checks, *usual], case, around, access)
        # Do not suggest listing the cluster again if we have just listed it with the user's credentials.
        self._settle = [self.settle] if self.settle and not access.is_proven else []

    def summary(self, values: templates.Values, ending: str | None) -> str:
        lead = self.detail.lead if self._is_ours("summary") else None
        sentences = [templates.prose(lead or self.entry.summary, values), *self.detail.facts, ending]
        return " ".join(" ".join(filter(None, sentences)).split())

    def checks(self, values: templates.Values) -> list[str]:
        wanted = [*self._checks, *self._settle] if values["name"] else [*self._settle, *self._checks]
        return checks.filled(wanted, values) or checks.filled([_ANY_EVENTS], values)

    def fix(self, values: templates.Values, row: Conclusion) -> str:
        case, entry, detail = self.case, self.entry, self.detail
        ours = detail.fix or (escalation(case, values["name"]) if entry.id == UNKNOWN else None)
        # A cause detail's fix is more specific than any for the whole class, even one from a rules file.
        text = (
            ours
            if ours and (case.cause_detail or self._is_ours("fix"))
            else templates.prose(entry.fix, values)
        )
        text = " ".join(filter(None, (text, detail.afterwards)))
        is_an_edit = case.template in text or (entry.traits.is_mended_in_spec and not ours)
        if case.is_open and is_an_edit and self._is_ours("fix"):
            text = " ".join(filter(None, (text, case.resubmission)))
        # Say that nothing is needed only if the wait really ended. Events that stop, or a failed attempt, do
        # not show that.
        was_a_wait = (case.needs.has_record or row.placed_at) and entry.category in _WAITS
        is_over = not case.is_open and (row.missing_at or not row.last_seen_at) and entry.owner != "none"
        if is_over and ((was_a_wait and not detail.is_final) or endings.recovered(row, entry)):
            text = NO_NEED + text
        return "\n".join(filter(None, (" ".join(text.split()), detail.yaml)))

    def _is_ours(self, field: str) -> bool:
        """Whether this field still has its built-in text. If a rules file has changed it, that text wins."""
        return bool(
            getattr(load_catalogue().classes.get(self.entry.id), field, None) == getattr(self.entry, field)
        )
