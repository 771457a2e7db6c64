"""Measures a post-mortem. Its counts are those of `incidents` and `failures`."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec

from whypending.analytics.config import NEARBY, SKEW
from whypending.explain.advice import undoing
from whypending.explain.advice.checks import Access
from whypending.explain.advice.suspicions import JUST_BEFORE
from whypending.explain.explaining import explain_subjects
from whypending.explain.load import changes, selecting
from whypending.explain.wording import group_name
from whypending.model.catalogue import catalogue_of
from whypending.model.errors import InputError
from whypending.model.settings import Settings
from whypending.model.settings.report import find_zone
from whypending.report import wording
from whypending.report.building import is_simulated
from whypending.report.post_mortems.figures import Entry, Incident, Lesser, PostMortem, TeamCost
from whypending.sql.client import Reader
from whypending.sql.client.names import require_on_record

_IN_FULL = 5
_A_MOMENT = timedelta(seconds=1)
_IN_CLUSTER = "cluster = coalesce($3::VARCHAR, cluster)"
_INCIDENTS = f"""
FROM incidents WHERE started_at <= $2::TIMESTAMPTZ AND last_seen >= $1::TIMESTAMPTZ AND {_IN_CLUSTER}
ORDER BY gpu_hours_waiting DESC, pods DESC, started_at, incident_id
"""
_MEMBERS = """
WITH m AS MATERIALIZED (
    SELECT *, kind = 'Pod' AND work.failure_counts(excluded_reason) AS is_a_pod
    FROM work.grouped_failures WHERE incident_id IN $1::VARCHAR[] AND first_seen >= $2::TIMESTAMPTZ
)"""
_ENDINGS = f"""{_MEMBERS}
SELECT incident_id,
       CASE WHEN bool_and(m.ended_at IS NOT NULL AND u.subject IS NULL) THEN max(m.ended_at) END
           AS recovered_at,
       count(DISTINCT m.subject) FILTER (is_a_pod AND waited AND outcome = 'scheduled') AS pods_placed,
       count(DISTINCT m.subject) FILTER (is_a_pod AND waited AND outcome = 'abandoned' AND u.subject IS NULL)
           AS pods_withdrawn,
       first(m.subject ORDER BY f.subject IS NULL, m.cause_detail IS NULL, NOT is_a_pod, first_seen,
       m.subject) AS example
FROM m LEFT JOIN (SELECT subject, outcome FROM work.pod_waits
SEMI JOIN m USING (subject)) w ON w.subject = m.subject
LEFT JOIN (SELECT DISTINCT subject, last_seen_at FROM work.unseen WHERE missing_at IS NULL) u
       ON u.subject = m.subject AND u.last_seen_at <= m.ended_at
LEFT JOIN (SELECT subject, root_cause FROM work.findings SEMI JOIN m USING (subject)) f
       ON f.subject = m.subject AND f.root_cause = m.failure_class
GROUP BY ALL
"""
_TEAMS = f"""{_MEMBERS}
SELECT team, count(DISTINCT subject) FILTER (is_a_pod) AS pods,
       round(coalesce(sum(gpus * seconds_lost) FILTER (excluded_reason IS NULL), 0) / 3600,
       6) AS gpu_hours_waiting
FROM (SELECT m.*, wait_seconds + coalesce(work.seconds_between(waiting_since, clock), 0) AS seconds_lost
      FROM m JOIN work.clusters USING (cluster))
WHERE work.failure_counts(excluded_reason) AND (team IS NOT NULL OR is_a_pod)
GROUP BY team ORDER BY gpu_hours_waiting DESC, pods DESC, team
"""
_LESSER = f"""
SELECT cluster, failure_class, count(*) AS failures,
       count(DISTINCT (namespace, coalesce(workload, name))) AS workloads,
       min(first_seen) AS first_seen
FROM work.grouped_failures
WHERE incident_id IS NULL AND first_seen BETWEEN $1::TIMESTAMPTZ AND $2::TIMESTAMPTZ AND {_IN_CLUSTER}
  AND work.failure_counts(excluded_reason)
GROUP BY cluster, failure_class ORDER BY failures DESC, cluster, failure_class
"""
_UNUSABLE = f"""
SELECT round(sum(unavailable * least(watched_seconds, work.seconds_between(
    greatest(sampled_at, $1::TIMESTAMPTZ), least(sampled_at + INTERVAL 5 MINUTE, $2::TIMESTAMPTZ, clock)
))) / 3600, 6)
FROM main.gpu_capacity JOIN work.clusters USING (cluster)
WHERE sampled_at BETWEEN $1::TIMESTAMPTZ - INTERVAL 5 MINUTE AND $2::TIMESTAMPTZ AND {_IN_CLUSTER}
  AND ($4::VARCHAR IS NULL OR node_pool = $4::VARCHAR)
"""
_GAPS = f"""
SELECT DISTINCT cluster, gap_started_at, gap_ended_at FROM work.gaps
WHERE kind = 'Pod' AND gap_ended_at >= $1::TIMESTAMPTZ AND gap_started_at <= $2::TIMESTAMPTZ AND {_IN_CLUSTER}
"""
_WATCHED = """
SELECT cluster, min(started_at) FILTER (watched), max(ended_at) FILTER (watched), min(horizon)
FROM work.clusters LEFT JOIN (FROM work.coverage WHERE kind = 'Pod') USING (cluster)
WHERE cluster = coalesce($1::VARCHAR, cluster) GROUP BY cluster ORDER BY cluster
"""


def build_post_mortem(
    reader: Reader,
    settings: Settings,
    *,
    incident: str | None = None,
    since: datetime | timedelta | None = None,
    until: datetime | None = None,
    cluster: str | None = None,
) -> PostMortem:
    require_on_record(reader, None, cluster=cluster, node=None)
    zone, pool = find_zone(settings.report.time_zone).key, None
    if incident := selecting.present_id(reader, incident):
        rows = reader.query("FROM incidents WHERE incident_id = $1::VARCHAR", [incident]).dicts()
        start, end, cluster, pool = (
            rows[0][key] for key in ("started_at", "last_seen", "cluster", "subject")
        )
        pool = None if pool == cluster else pool
    else:
        start, end = _stretch(reader, since, until)
        rows = reader.query(_INCIDENTS, _scope(start, end, cluster)).dicts()
    scope = _scope(start, end, cluster)
    members = [
        [row["incident_id"] for row in rows],
        min((row["started_at"] for row in rows), default=start).isoformat(),
    ]
    incidents = _with_endings(reader, settings, rows, members) if rows else []
    teams = msgspec.convert(reader.query(_TEAMS, members).dicts(), list[TeamCost]) if rows else []
    watched = reader.query(_WATCHED, [cluster]).rows
    gaps = [
        Entry(at=began, until=ended, cluster=name, sort="gap", text="Nothing was recorded")
        for name, began, ended in reader.query(_GAPS, _scope(start - JUST_BEFORE, end, cluster)).rows
    ]
    timeline = [
        *gaps,
        *_changes(reader, [name for name, *_ in watched], start, end),
        *_turns(incidents, gaps),
    ]
    return PostMortem(
        incident_id=incident,
        cluster=cluster,
        started_at=start,
        ended_at=end,
        time_zone=zone,
        simulated=is_simulated(reader, cluster),
        pods=sum(each.pods for each in teams),
        gpu_hours_waiting=round(sum(each.gpu_hours_waiting for each in incidents), 6),
        teams=teams,
        gpu_hours_unusable=reader.query(_UNUSABLE, [*scope, pool]).rows[0][0],
        incidents=incidents,
        lesser_failures=[]
        if incident
        else msgspec.convert(reader.query(_LESSER, scope).dicts(), list[Lesser]),
        timeline=sorted(
            timeline, key=lambda each: (each.at.replace(microsecond=0), each.sort != "change", each.text)
        ),
        caveats=list(_caveats(watched, gaps, start, end, zone)),
    )


def _stretch(
    reader: Reader, since: datetime | timedelta | None, until: datetime | None
) -> tuple[datetime, datetime]:
    if since is None:
        raise InputError("A post-mortem needs an incident, or the time at which its stretch begins.")
    start, newest = selecting.moment_of(reader, since), selecting.moment_of(reader, timedelta(0))
    assert start and newest
    if until and until <= start:
        raise InputError("The stretch ends before it begins. Check --since and --until.")
    if start > newest:
        raise InputError(f"The record ends at {newest:%Y-%m-%dT%H:%M:%SZ}, before that stretch begins.")
    return start, until or newest


def _scope(start: datetime, end: datetime, cluster: str | None) -> list[str | None]:
    return [start.isoformat(), end.isoformat(), cluster]


def _with_endings(
    reader: Reader, settings: Settings, rows: Sequence[dict[str, Any]], members: Sequence[object]
) -> list[Incident]:
    endings = {row["incident_id"]: row for row in reader.query(_ENDINGS, members).dicts()}
    subjects = [endings[row["incident_id"]]["example"] for row in rows[:_IN_FULL]]
    since = min(row["started_at"] for row in rows)
    examples = {
        it.incident_id: it for it in explain_subjects(reader, catalogue_of(settings), subjects, since)
    }
    found = [msgspec.convert(row | endings[row["incident_id"]] | {"example": None}, Incident) for row in rows]
    for each in found:
        each.example = examples.get(each.incident_id)
    return found


def _changes(reader: Reader, clusters: list[str], start: datetime, end: datetime) -> Iterator[Entry]:
    for each in changes.load(reader, clusters, start - JUST_BEFORE, end + NEARBY):
        edit, text = each.edit, wording.capitalised(undoing.described(each, Access()).summary)
        until = edit.gap_started_at and edit.changed_at
        yield Entry(at=edit.earliest, until=until, cluster=edit.cluster, sort="change", text=text)


def _turns(incidents: Sequence[Incident], gaps: Sequence[Entry]) -> Iterator[Entry]:
    """The timeline's entries for the start and end of each incident.

    What a watcher finds after a gap is dated at the gap's end, but may have happened at any time in it.
    """
    for it in incidents:
        name = f"{wording.title_of(it.root_cause)} ({group_name(it.subject or it.cluster)})"
        turns = {"began": it.started_at, "ended": it.recovered_at}
        is_momentary = it.recovered_at and it.recovered_at - it.started_at <= _A_MOMENT
        for sort, at in ({"happened": it.started_at} if is_momentary else turns).items():
            if at:
                near = (
                    gap
                    for gap in gaps
                    if gap.cluster == it.cluster and gap.until and abs(at - gap.until) <= SKEW
                )
                gap = next(near, None)
                at, until = (gap.at, gap.until) if gap else (at, None)
                yield Entry(
                    at=at,
                    until=until,
                    cluster=it.cluster,
                    sort=sort,
                    text=name if is_momentary else f"{name} {sort}",
                    incident_id=it.incident_id,
                )


def _caveats(
    watched: Sequence[tuple[Any, ...]], gaps: Sequence[Entry], start: datetime, end: datetime, zone: str
) -> Iterator[str]:
    if seconds := sum(max((min(it.until or end, end) - max(it.at, start)).total_seconds(), 0) for it in gaps):
        yield f"For {wording.duration(seconds)} nothing was recorded, so the figures may be too low."
    if names := [name for name, first, *_ in watched if first is None]:
        yield f"Only files are on record for {wording.listed(names)}, and they date no change."
    for name, first, last, _ in watched:
        if first and first > start + NEARBY:
            yield f"The record of {name} begins on {wording.moment(first, zone)}."
        if last and last < end - NEARBY:
            yield f"The record of {name} ends on {wording.moment(last, zone)}."
    if any(horizon and horizon > start for *_, horizon in watched):
        yield "The events of that time have been pruned, so the evidence is shorter than it was."
