"""Puts a finding together: the class's own words, this case's details, the chain and the limits."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from whypending.explain import wording
from whypending.explain.advice import details, endings, limits, templates
from whypending.explain.advice.cases import Case, Detail, case_of
from whypending.explain.advice.chains import Chains
from whypending.explain.findings import Finding, Query
from whypending.explain.load import history, notices, selecting
from whypending.explain.load.coverage import Coverage
from whypending.explain.load.rows import Conclusion, Sighting
from whypending.explain.load.surroundings import Surroundings
from whypending.model.catalogue import UNKNOWN, Catalogue, FailureClass, commands, load_catalogue
from whypending.sql.client import Reader

# Opens the fix of a problem that is over.
NO_NEED = "Nothing is needed now. If it recurs: "
_WAITS = ("placement", "capacity", "queueing", "autoscaling")


class _Advice(NamedTuple):
    """All that identical pods share."""

    entry: FailureClass
    detail: Detail
    values: templates.Values
    limits: list[str]
    settle: str | None


def explain(
    reader: Reader, catalogue: Catalogue, query: Query, *, unnamed_cluster: str | None = None
) -> list[Finding]:
    """One finding for each subject that the query asks for, open ones first.

    `unnamed_cluster` is a name that was made up for input that names none. Findings give null in its place.
    """
    rows = selecting.select(reader, query)
    if not rows:
        notices.warn_of_doubts(reader, query)
        return []
    subjects = [row.subject for row in rows]
    sightings, scale_ups = history.sightings(reader, subjects), history.scale_ups(reader, subjects)
    exits = history.exits(reader, [row.subject for row in rows if row.kind == "Pod" and row.node])
    cases = [case_of(row, sightings[row.subject], scale_ups[row.subject], exits[row.subject]) for row in rows]
    by_cause, coverage, advice = defaultdict(list), Coverage(reader), dict[Case, _Advice]()
    for case in dict.fromkeys(cases):
        by_cause[case.cause].append(case)
    for cause, alike in by_cause.items():
        entry = catalogue.classes.get(cause) or catalogue.classes[UNKNOWN]
        around = Surroundings(reader, entry, coverage, alike)
        advice |= {case: _advise(case, around) for case in alike}
    chains = Chains(reader, catalogue, {case: each.detail for case, each in advice.items()})
    incidents, findings = history.incidents(reader, subjects), []
    for row, case in zip(rows, cases, strict=True):
        finding = _finding(row, case, advice[case], chains, sightings[row.subject])
        finding.incident_id = next(
            (m.incident_id for m in incidents[row.subject] if m.failure_class == row.cause), None
        )
        if row.clock and row.cluster in coverage.watched_clusters:
            finding.data_age_seconds = _age(row.clock)
        if row.cluster == unnamed_cluster:
            finding.cluster = None
            # With no node on record, nothing says which cloud a paste is from.
            finding.provider = None if row.provider == "other" and advice[case].settle else row.provider
        findings.append(finding)
    return findings


def _advise(case: Case, around: Surroundings) -> _Advice:
    detail = details.describe(case, around)
    own = {
        "kind": case.kind,
        "namespace": case.namespace,
        "node": case.node or next(iter(detail.nodes), None),
    }
    values = templates.cloud_names(case) | own | dict(detail.values)
    return _Advice(around.entry, detail, values, *limits.gaps(case, around))


def _finding(
    row: Conclusion, case: Case, advice: _Advice, chains: Chains, sightings: list[Sighting]
) -> Finding:
    entry, name = advice.entry, row.name
    values = {**advice.values, "name": wording.group_name(name) if name else None}
    until = row.placed_at or row.clock
    doubts = (row.doubts or "").splitlines() or (limits.doubts(case) if row.inferred else [])
    return Finding(
        cluster=row.cluster,
        provider=row.provider,
        kind=row.kind,
        namespace=row.namespace,
        name=name,
        state="open" if case.is_open else "ended",
        wait_seconds=max((until - row.created_at).total_seconds(), 0) if row.created_at and until else None,
        root_cause=row.cause,
        contributing=list(case.contributing),
        confidence="inferred" if row.inferred else "observed",
        owner=row.named_owner or entry.owner,
        summary=_summary(advice, values, endings.sentence(row, entry, advice.detail, sightings)),
        evidence=chains.of(row, case, sightings),
        checks=_checks(case, advice, values),
        fix=_fix(row, case, advice, values),
        workload_kind=row.workload_kind,
        workload=row.workload,
        role=row.needs.role,
        node=row.node,
        since=row.since,
        ended_at=row.ended_at,
        limits=[*doubts, *advice.limits, *advice.detail.limits],
        rule=row.rule,
        team=row.team,
        gpus=row.gpus_asked,
    )


def _age(clock: datetime) -> float:
    seconds = max((datetime.now(UTC) - clock).total_seconds(), 0)
    # Whole minutes are enough for old data, and keep two answers in a row alike.
    return seconds // 1 if seconds < 600 else seconds // 60 * 60


def _summary(advice: _Advice, values: templates.Values, ending: str | None) -> str:
    entry, detail = advice.entry, advice.detail
    lead = entry.summary if _is_users(entry, "summary") else detail.lead or entry.summary
    sentences = [templates.prose(lead, values), *detail.facts, ending]
    return " ".join(" ".join(filter(None, sentences)).split())


def _checks(case: Case, advice: _Advice, values: templates.Values) -> list[str]:
    wanted = [*advice.detail.checks, *advice.entry.checks_for(case.provider)]
    found = templates.checks(wanted, case, values)
    if advice.settle:
        found.insert(len(found) if values["name"] else 0, advice.settle)
    return found or templates.checks([commands.EVENTS], case, values) or ["kubectl get events -A"]


def _fix(row: Conclusion, case: Case, advice: _Advice, values: templates.Values) -> str:
    entry, detail = advice.entry, advice.detail
    ours = detail.fix or (details.escalation(case, values["name"]) if entry.id == UNKNOWN else None)
    text = ours if ours and not _is_users(entry, "fix") else templates.prose(entry.fix, values)
    # Silence, or a failed attempt's end, does not show that the cause has gone.
    waits_no_more = (
        (case.needs.has_record or row.placed_at) and entry.category in _WAITS and not detail.is_final
    )
    is_over = not case.is_open and (row.missing_at or not row.last_seen_at)
    if is_over and (waits_no_more or endings.recovered(row, entry)) and entry.owner != "none":
        text = NO_NEED + text
    line = " ".join(text.split())
    return f"{line}\n{detail.yaml}" if detail.yaml else line


def _is_users(entry: FailureClass, field: str) -> bool:
    """Words from a rules file outrank ours."""
    built_in = load_catalogue().classes.get(entry.id)
    return built_in is None or getattr(built_in, field) != getattr(entry, field)
