"""The period's costliest incidents, each illustrated by one affected subject."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from whypending.explain import Finding
from whypending.explain.explaining import NO_NEED, explain_subjects
from whypending.explain.wording import capitalised
from whypending.model.catalogue import Catalogue
from whypending.report.figures import Action, Incident
from whypending.report.measuring.scope import IN_CLUSTER, IN_SCOPE, Scope, lasts_past, overlap

_SHOWN = 5
_ERRAND = re.compile(r"([Aa])sk the platform team to (.*?(?:\. |$))")
_IDLE_FIRST = "Use the GPUs that stood idle before adding any: the recommended actions say where. "

_IN_PERIOD = "started_at < $end AND (started_at >= $start OR last_seen > $start)"
_EARLIEST = f"SELECT min(started_at) AS since FROM incidents WHERE {_IN_PERIOD} AND {IN_CLUSTER}"
# `$since` is when the period's first incident began. Anything that ended earlier cannot be part of one.
_TOP = f"""
    WITH every AS MATERIALIZED (
        FROM incidents WHERE greatest(started_at, last_seen) >= $trend_start AND {IN_CLUSTER}
    ), members AS MATERIALIZED (
        SELECT subject, cluster, kind, namespace, name, uid, failure_class, first_seen, incident_id,
               CASE WHEN work.failure_counts(excluded_reason) THEN team END AS team
        FROM (FROM work.grouped_failures WHERE first_seen >= $since AND {IN_SCOPE})
    ), costs AS (
        -- A start-up fault is first seen some time into the segment that it explains.
        SELECT incident_id, sum(gpus::HUGEINT * {overlap("low", "high")}) / 3.6e9 AS gpu_hours,
               sum(gpus::HUGEINT * (high - low)) / 3.6e9 AS gpu_hours_of_team,
               sum({overlap("low", "high")}) AS micros
        FROM (
            SELECT *, epoch_us(started_at) AS low, greatest(low, epoch_us(coalesce(ended_at, clock))) AS high
            FROM work.wait_segments JOIN clusters USING (cluster)
            WHERE failure_class IS NOT NULL AND excluded_reason IS NULL
              AND {lasts_past("$since")} AND {IN_SCOPE}
        ) s ASOF JOIN members m
          ON m.subject = s.subject AND m.failure_class = s.failure_class AND s.high > epoch_us(m.first_seen)
        GROUP BY ALL
    ), hit AS (
        SELECT incident_id, count(DISTINCT (namespace, name, uid)) FILTER (kind = 'Pod') AS pods_of_team,
               coalesce(list_sort(list(DISTINCT team) FILTER (team IS NOT NULL)), []) AS team_names
        FROM members GROUP BY ALL
    ), ordinary AS (
        SELECT failure_class FROM failure_classes WHERE is_ordinary
    ), top AS (
        SELECT * REPLACE (coalesce(gpu_hours, 0) AS gpu_hours), count(*) OVER () AS incident_count,
               row_number() OVER (ORDER BY root_cause IN (FROM ordinary),
                                           coalesce(gpu_hours, 0) DESC, coalesce(micros, 0) DESC,
                                           pods_of_team DESC, started_at, incident_id) AS place
        FROM every JOIN hit USING (incident_id) LEFT JOIN costs USING (incident_id)
        WHERE {_IN_PERIOD} QUALIFY place <= {_SHOWN}
    ), repeats AS (
        SELECT t.incident_id,
               count(*) FILTER (o.subject IS NOT DISTINCT FROM t.subject AND o.started_at < t.started_at)
                   AS times_before,
               count(*) FILTER (o.subject IS NOT DISTINCT FROM t.subject AND o.started_at > t.started_at)
                   AS times_since,
               count(*) FILTER (o.subject IS DISTINCT FROM t.subject AND o.started_at < $end) AS "similar"
        FROM top t JOIN every o USING (cluster, root_cause) WHERE o.last_seen >= $trend_start GROUP BY ALL
    ), examples AS (
        -- As in `findings`, a subject is in the latest incident of its root cause.
        SELECT incident_id, subject AS example, namespace, name
        FROM (
            SELECT subject, failure_class AS root_cause,
                   max_by(incident_id, (first_seen, incident_id)) AS incident_id
            FROM members GROUP BY ALL
        ) SEMI JOIN top USING (incident_id)
        JOIN work.findings USING (subject, root_cause) JOIN clusters USING (cluster)
        WHERE name IS NOT NULL AND {IN_SCOPE} AND (ended_at >= $since OR ended_at IS NULL)
        QUALIFY row_number() OVER (
            PARTITION BY incident_id
            ORDER BY cause_detail IS NULL, kind <> 'Pod', ended_at IS NOT NULL, coalesce(gpus, 0) = 0,
                     work.seconds_between(created_at, coalesce(placed_at, clock)) DESC, namespace, name) = 1
    )
    SELECT incident_id, incident_count, cluster, root_cause, cause_detail, subject,
           coalesce(top.owner, 'none') AS owner,
           started_at, ended_at, (epoch_us(last_seen) - epoch_us(started_at)) / 1e6 AS duration_seconds,
           CASE WHEN $team IS NULL THEN pods ELSE pods_of_team END AS pods, gpu_hours,
           CASE WHEN $team IS NULL THEN gpu_hours_waiting ELSE coalesce(gpu_hours_of_team, 0) END
               AS gpu_hours_in_all,
           times_before, times_since, "similar", team_names AS teams, example, namespace, name,
           message, description, advice
    FROM top JOIN repeats USING (incident_id) LEFT JOIN examples USING (incident_id)
    LEFT JOIN failure_classes ON failure_class = root_cause
    ORDER BY place
"""


def measure(scope: Scope, catalogue: Catalogue, actions: Sequence[Action]) -> tuple[int, list[Incident]]:
    """How many touched the period, and the costliest. For a team, only its own pods count."""
    [earliest] = scope.rows(_EARLIEST)
    rows = scope.rows(_TOP, **earliest) if earliest["since"] else []
    if not rows:
        return 0, []
    subjects = [row["example"] for row in rows if row["example"]]
    examples = explain_subjects(scope.reader, catalogue, subjects, earliest["since"])
    findings = {finding.incident_id: finding for finding in examples}
    incidents = [_incident(row, findings.get(row["incident_id"]), scope) for row in rows]
    beside_idle_gpus = {each.failure_class for each in actions if each.idle_gpu_hours}
    for each in incidents:
        each.fix = _IDLE_FIRST * (each.root_cause in beside_idle_gpus) + each.fix
    return rows[0]["incident_count"], incidents


def _fix(finding: Finding, advice: str | None, *, is_for_a_team: bool) -> str:
    """A finding's fix, reworded for the report's readers.

    The finding itself addresses the owner of one pod.
    """
    fix = finding.fix.removeprefix(NO_NEED)
    if is_for_a_team:
        return fix
    # The platform team reads this report, so it must not be told to ask the platform team.
    fix = _ERRAND.sub(_as_an_order, fix)
    return advice if advice and "platform team" in fix else fix


def _as_an_order(errand: re.Match[str]) -> str:
    order = re.sub(r"\b(and|or) to ", r"\1 ", errand[2])
    return capitalised(order) if errand[1] == "A" else order


def _incident(row: dict[str, Any], finding: Finding | None, scope: Scope) -> Incident:
    told: dict[str, object]
    if finding:
        told = {
            "example": "/".join(filter(None, [row["namespace"], row["name"]])),
            "confidence": finding.confidence,
            "summary": finding.summary,
            "chain": finding.evidence,
            "checks": finding.checks,
            "fix": _fix(finding, row["advice"], is_for_a_team=scope.team is not None),
        }
    else:
        # Every affected subject later had a more serious fault, whose chain and fix would mislead here.
        said = f" The last message: {row['message']}" if row["message"] else ""
        told = {
            "example": None,
            "confidence": None,
            "summary": f"{row['description'] or row['root_cause']}.{said}",
            "chain": [],
            "checks": [],
            "fix": row["advice"] or "",
        }
    return msgspec.convert({**row, **told}, Incident)
