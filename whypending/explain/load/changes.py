"""What was changed in some clusters. One edit to several nodes of a pool is one change."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from whypending.explain.load.rows import Row
from whypending.sql.client import Reader

_AT_ONCE = timedelta(minutes=5)
_EDITS = """
SELECT *, kind = 'Node' AND NOT EXISTS (
    FROM hot.nodes n WHERE n.cluster = c.cluster AND n.node = c.name AND removed_at IS NULL) AS is_gone
FROM work.changes c WHERE cluster IN $1::VARCHAR[] AND changed_at >= $2::TIMESTAMPTZ
   AND coalesce(gap_started_at, changed_at) <= $3::TIMESTAMPTZ
ORDER BY changed_at, name, field, before, after
"""
_DAEMONS = """
SELECT DISTINCT cluster, namespace, workload, coalesce(node_pool, '') FROM work.pod_waits
WHERE cluster IN $1::VARCHAR[] AND (ended_at >= $2::TIMESTAMPTZ OR ended_at IS NULL)
  AND workload_kind = 'DaemonSet' AND node IS NOT NULL
"""


class Edit(Row, frozen=True):
    cluster: str
    changed_at: datetime
    gap_started_at: datetime | None
    kind: str
    namespace: str | None
    name: str | None
    node_pool: str | None
    field: str
    before: str | None
    after: str | None
    changed_by: str | None
    restricts: bool
    is_gone: bool

    @property
    def earliest(self) -> datetime:
        return self.gap_started_at or self.changed_at


class Rollout(NamedTuple):
    """An edit, and the same edit to other nodes soon afterwards."""

    edit: Edit
    names: list[str]
    # The pools that the edit affects. Nodes with no pool count as the pool "".
    pools: set[str]
    # When the last of its objects was put back as it had been.
    undone_at: datetime | None
    # The `names` whose objects still exist.
    remaining: list[str]


def load(reader: Reader, clusters: Collection[str], since: datetime, until: datetime) -> list[Rollout]:
    """The changes in these clusters from `since` to `until`, oldest first."""
    scope = [sorted(clusters), since.isoformat()]
    edits = msgspec.convert(reader.query(_EDITS, [*scope, until.isoformat()]).dicts(), list[Edit])
    daemons = defaultdict(set)
    if any(edit.kind == "DaemonSet" for edit in edits):
        for *daemon_set, pool in reader.query(_DAEMONS, scope).rows:
            daemons[tuple(daemon_set)].add(pool)
    undone = _undone(edits)
    return [
        Rollout(
            first := alike[0],
            [edit.name or "" for edit in alike],
            daemons[first.cluster, first.namespace, first.name]
            if first.kind == "DaemonSet"
            else {first.node_pool or ""},
            max(undone[edit] for edit in alike) if all(edit in undone for edit in alike) else None,
            [edit.name or "" for edit in alike if not edit.is_gone],
        )
        for alike in _folded(edits)
    ]


def _folded(edits: Iterable[Edit]) -> list[list[Edit]]:
    runs: list[list[Edit]] = []
    latest: dict[object, list[Edit]] = {}
    for edit in edits:
        key = (
            (edit.cluster, edit.node_pool, edit.field, edit.before, edit.after)
            if edit.kind == "Node"
            else edit
        )
        if key not in latest or edit.changed_at - latest[key][-1].changed_at > _AT_ONCE:
            latest[key] = []
            runs.append(latest[key])
        latest[key].append(edit)
    return runs


def _undone(edits: list[Edit]) -> dict[Edit, datetime]:
    undone = {}
    next_time: dict[object, datetime] = {}
    for edit in reversed(edits):
        what = (edit.cluster, edit.kind, edit.namespace, edit.name, edit.field)
        if at := next_time.get((what, edit.after, edit.before)):
            undone[edit] = at
        next_time[what, edit.before, edit.after] = edit.changed_at
    return undone
