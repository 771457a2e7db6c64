"""What happened to subjects, scale-ups and nodes. Each function is one query for all of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from whypending.explain.load.rows import (
    Conclusion,
    Exit,
    NodeLife,
    Row,
    ScaleUp,
    Sighting,
    columns,
    fetch_for,
)
from whypending.sql.client import Reader

# Signals repeat the events that they were read from, and add what only an object's state said.
_SIGHTINGS = """
WITH told AS (
    SELECT subject, kind, name, reason, message, NULL AS role, NULL AS classes,
           first_seen AS "at", last_seen AS last_at, count
    FROM work.events WHERE subject IN (SELECT unnest($1::VARCHAR[]))
    UNION ALL
    SELECT subject, kind, name, reason, message, role, classes, "at", "at", NULL
    FROM work.signals JOIN main.clusters USING (cluster)
    WHERE subject IN (SELECT unnest($1::VARCHAR[])) AND (NOT due OR "at" <= clock)
), folded AS (
    SELECT subject AS key, min(kind) AS kind, min(name) AS name, coalesce(min(message), '') AS message,
           coalesce(min(reason) FILTER (count IS NOT NULL AND reason <> ''), min(reason), '') AS reason,
           min(role) AS role, min(classes) AS classes,
           min("at") AS "at", max(last_at) AS last_at, coalesce(sum(count), 1)::BIGINT AS count
    FROM told GROUP BY subject, coalesce(nullif(message, ''), reason)
)
SELECT * FROM folded
QUALIFY row_number() OVER (PARTITION BY key, role ORDER BY last_at DESC, message) <= 6
     OR row_number() OVER (PARTITION BY key, role ORDER BY "at", message) <= 2
ORDER BY key, last_at, "at", message
"""

MAX_SCALE_UPS = 20
_LINKS = f"""
SELECT l.subject, scale_up_id FROM work.scale_up_pods l JOIN work.scale_ups s USING (scale_up_id)
WHERE l.subject IN (SELECT unnest($1::VARCHAR[]))
QUALIFY row_number() OVER (PARTITION BY l.subject ORDER BY triggered_at DESC, scale_up_id) <= {MAX_SCALE_UPS}
"""

_SCALE_UPS = f"""
SELECT {columns(ScaleUp, "s")} FROM work.scale_ups s WHERE scale_up_id IN (SELECT unnest($1::VARCHAR[]))
"""

_REPORTS = """
SELECT scale_up_id AS key, min(g.kind) AS kind, min(g.name) AS name, coalesce(min(g.reason), '') AS reason,
       coalesce(min(g.message), '') AS message, min(g.role) AS role, min(g.classes) AS classes,
       min(g."at") AS "at", max(g."at") AS last_at, 1 AS count
FROM work.scale_ups s
JOIN work.signals g
  ON g.cluster = s.cluster AND coalesce(g.claim, g.node_group) = coalesce(s.claim, s.node_group)
WHERE scale_up_id IN (SELECT unnest($1::VARCHAR[])) AND g.kind <> 'Pod'
  AND g."at" BETWEEN s.triggered_at - INTERVAL 1 MINUTE
                 AND coalesce(s.ended_at, s.deadline_at) + INTERVAL 2 MINUTE
GROUP BY scale_up_id, coalesce(nullif(g.message, ''), g.reason)
QUALIFY row_number() OVER (PARTITION BY scale_up_id ORDER BY min(g."at"), min(g.message)) <= 5
ORDER BY key, "at", message
"""

_NODE_LIVES = f"""
SELECT {columns(NodeLife, "n")} FROM work.nodes n WHERE subject IN (SELECT unnest($1::VARCHAR[]))
ORDER BY subject, registered_at
"""

_EXITS = f"""
SELECT {columns(Exit, "p")} FROM work.pod_facts p
WHERE subject IN (SELECT unnest($1::VARCHAR[])) AND exit_code IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY subject ORDER BY restarts DESC, exited_at DESC, container) = 1
"""


class _Link(Row, frozen=True):
    subject: str
    scale_up_id: str


def sightings(reader: Reader, subjects: Collection[str]) -> dict[str, list[Sighting]]:
    """The first and the latest things said of each subject, in the order in which they were last said."""
    return _by_key(fetch_for(reader, Sighting, _SIGHTINGS, subjects))


def scale_ups(reader: Reader, conclusions: Sequence[Conclusion]) -> dict[str, tuple[ScaleUp, ...]]:
    """The scale-ups behind each subject, oldest first."""
    ids: dict[str, set[str]] = defaultdict(set)
    for link in fetch_for(reader, _Link, _LINKS, [row.subject for row in conclusions if row.kind == "Pod"]):
        ids[link.subject].add(link.scale_up_id)
    for row in conclusions:
        if row.scale_up_id:
            ids[row.subject].add(row.scale_up_id)
    wanted = set().union(*ids.values())
    known = {each.scale_up_id: each for each in fetch_for(reader, ScaleUp, _SCALE_UPS, wanted)}
    return {
        subject: tuple(
            sorted((known[n] for n in own if n in known), key=lambda s: (s.triggered_at, s.scale_up_id))
        )
        for subject, own in ids.items()
    }


def exits(reader: Reader, subjects: Collection[str]) -> dict[str, Exit]:
    """By subject, which each value leaves out, so that replicas that died alike compare equal."""
    return {row.subject: replace(row, subject="") for row in fetch_for(reader, Exit, _EXITS, subjects)}


def scale_up_reports(reader: Reader, ids: Collection[str]) -> dict[str, list[Sighting]]:
    """What autoscalers, claims and pools said about each scale-up."""
    return _by_key(fetch_for(reader, Sighting, _REPORTS, ids))


def node_lives(reader: Reader, subjects: Collection[str]) -> dict[str, list[NodeLife]]:
    """Every life of each of these nodes, oldest first. A machine that is recreated keeps its name."""
    lives = defaultdict(list)
    for life in fetch_for(reader, NodeLife, _NODE_LIVES, subjects):
        lives[life.subject].append(life)
    return dict(lives)


def _by_key(rows: Iterable[Sighting]) -> dict[str, list[Sighting]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.key].append(row)
    return dict(grouped)
