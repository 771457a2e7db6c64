"""Builds a bundle: the smallest set of records from which the engine reaches the same conclusion again."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

import msgspec

from whypending.bundle import relevance
from whypending.bundle.masking import masked
from whypending.explain.findings import Query
from whypending.explain.load import history, selecting
from whypending.explain.load.rows import KEYS, Conclusion, in_batches
from whypending.explain.render.encoding import terminal_safe_json
from whypending.ingest.readers.items import BUNDLE_VERSION
from whypending.ingest.redaction import redact_records
from whypending.model import records as sorts
from whypending.model.catalogue import Catalogue, load_catalogue
from whypending.model.errors import InputError, WhypendingError
from whypending.model.records import Fact, Heartbeat, Listing, Record
from whypending.model.text import printable
from whypending.sql.client import Reader

# More pods with the same problem add no evidence.
MAX_SUBJECTS = 25
# Look back this far, since an earlier failure or the start of a watcher can affect the diagnosis.
_BEFORE = timedelta(hours=1)
_AFTER = timedelta(minutes=10)

_TABLES: dict[str, type[Fact]] = {
    "pod_facts": sorts.PodRecord,
    "node_facts": sorts.NodeRecord,
    "object_facts": sorts.ObjectRecord,
    "event_facts": sorts.EventRecord,
}
_OF_SUBJECTS = f"subject IN {KEYS}"

# The autoscaler's events and status are stored under one subject per day for all node groups, so they are
# selected by group and time instead of by subject.
_GROUP_EVENTS = """
FROM work.event_facts e WHERE EXISTS (
    FROM work.signals g
    WHERE g.subject = e.subject AND g.message = e.message AND g.cluster = $2 AND g.kind <> 'Pod'
      AND (list_contains($1::VARCHAR[], g.node_group)
           OR (g.role = 'failure' AND g.node_group IS NULL AND g.claim IS NULL AND g.kind = 'ConfigMap')))
  AND e.last_seen >= $3::TIMESTAMPTZ AND e.first_seen <= $4::TIMESTAMPTZ
"""
_GROUP_STATUS = """
FROM work.group_facts f
WHERE cluster = $2 AND observed_at <= $4::TIMESTAMPTZ AND {named}
QUALIFY coalesce(lead(observed_at) OVER (PARTITION BY name ORDER BY observed_at) > $3::TIMESTAMPTZ, true)
"""
_COVERAGE = """
SELECT kind, namespace, watched, started_at, ended_at FROM work.coverage
WHERE cluster = $2 AND ended_at >= $3::TIMESTAMPTZ AND kind IS NOT NULL ORDER BY ALL
"""
_ENDS = f"""
SELECT 'Pod', pod_uid, gone_at FROM work.pod_lives JOIN work.subjects USING (subject)
WHERE {_OF_SUBJECTS} AND has_record AND gone_at IS NOT NULL
UNION ALL
SELECT 'Node', node_uid, removed_at FROM work.nodes WHERE {_OF_SUBJECTS} AND removed_at IS NOT NULL
UNION ALL
SELECT kind, uid, max(valid_to) FROM work.object_states WHERE {_OF_SUBJECTS}
GROUP BY ALL HAVING bool_and(valid_to IS NOT NULL)
ORDER BY ALL
"""
_UNSEEN = f"SELECT uid, last_seen_at, missing_at FROM work.unseen WHERE {_OF_SUBJECTS}"


def bundle(reader: Reader, query: Query, mask_names: bool = False, catalogue: Catalogue | None = None) -> str:
    """The bundle as JSON, which `explain -f` can read."""
    rows = _chosen(reader, query)
    first = rows[0]
    if reader.query("FROM work.clusters WHERE cluster = $1 AND lacks_facts", [first.cluster]).rows:
        raise WhypendingError(
            "Delta tables do not carry a finding's records. Bundle it on its cluster's shard."
        )
    by_subject = history.scale_ups(reader, [row.subject for row in rows])
    scale_ups = {each for own in by_subject.values() for each in own}
    moments = [at for row in rows for at in (row.since, row.ended_at) if at]
    now = first.clock or max(moments)
    began = min([now, *moments, *(each.triggered_at for each in scale_ups)])
    ended = max(row.ended_at or now for row in rows)
    search = relevance.Search(reader, first.cluster, began, ended)
    told, present, groups, has_own_status = relevance.find(
        search, catalogue or load_catalogue(), rows, scale_ups
    )
    around = search._replace(began=began - _BEFORE, ended=ended + _AFTER)

    facts: list[Fact] = []
    for table, sort in _TABLES.items():
        subjects = told if sort is sorts.EventRecord else told | present
        facts += _facts(around, sort, f"FROM work.{table} WHERE {_OF_SUBJECTS}", subjects)
    if not facts and not groups:
        raise WhypendingError("The records behind this finding have been pruned. Bundle a more recent one.")
    facts += _facts(around, sorts.EventRecord, _GROUP_EVENTS, groups)
    facts += _facts(
        around, sorts.GroupRecord, _GROUP_STATUS.format(named="list_contains($1::VARCHAR[], name)"), groups
    )
    if has_own_status:
        facts += _facts(
            around, sorts.GroupRecord, _GROUP_STATUS.format(named="name IS NULL"), [first.cluster]
        )
    witnesses: list[Record] = [*_listings(around, told | present, facts), *_heartbeats(around, first, now)]
    # Redact again: these may have been stored by an earlier version that recognised fewer kinds of
    # credential.
    records = redact_records([*facts, *witnesses])
    if mask_names:
        records = masked(records)
    lines = sorted({msgspec.json.encode(record) for record in _with_narrow_listings(records)})
    # Indent the records. If they began in the first column, the reader would take the file for JSON lines.
    head = b'{"bundle": %d, "now": %s, "records": [\n' % (BUNDLE_VERSION, msgspec.json.encode(now))
    return terminal_safe_json(head + b",\n".join(b"  " + line for line in lines) + b"\n]}")


def _chosen(reader: Reader, query: Query) -> list[Conclusion]:
    if query.target is None and query.incident is None:
        raise WhypendingError("Say what to bundle: NAMESPACE/NAME, or --incident ID.")
    rows = selecting.select(reader, query)
    if not rows:
        wanted = printable(query.target or query.incident or "")
        raise InputError(f"There is no finding for '{wanted}'. List them with: whypending explain --all")
    if len(clusters := sorted({row.cluster for row in rows})) > 1:
        raise WhypendingError(
            f"That name is in several clusters ({printable(', '.join(clusters))}). Choose one with --cluster."
        )
    if query.incident is None:
        # Take the open findings, or if there are none, those that ended last.
        latest = rows[0].ended_at
        rows = [r for r in rows if r.ended_at is None or (latest and r.ended_at >= latest - _AFTER)]
    # Put one subject of each cause first, so that the limit does not drop a whole cause.
    leading = {row.cause: row for row in reversed(rows)}
    return sorted(rows, key=lambda row: leading[row.cause] is not row)[:MAX_SUBJECTS]


def _facts(search: relevance.Search, sort: type[Fact], source: str, keys: Collection[str]) -> Iterator[Fact]:
    for batch in in_batches(keys):
        for values in search.query(f"SELECT * {source}", batch).dicts():
            yield msgspec.convert({name: value for name, value in values.items() if value is not None}, sort)


def _listings(
    search: relevance.Search, subjects: Collection[str], facts: Sequence[Fact]
) -> Iterator[Listing]:
    """Listings that reproduce the end of an object whose deletion was never seen.

    One marks when it was last seen, and one is the list that no longer had it. That one carries the object's
    uid in `through`, for `_with_narrow_listings`.
    """
    cluster, deleted = search.cluster, {fact.uid for fact in facts if fact.deleted}
    for batch in in_batches(subjects):
        unseen = {uid: times for uid, *times in search.query(_UNSEEN, batch).rows}
        for kind, uid, gone_at in search.query(_ENDS, batch).rows:
            if uid in deleted or uid.startswith("~"):
                continue
            last_seen_at, missing_at = unseen.get(uid, (gone_at, gone_at))
            if last_seen_at != missing_at:
                yield Listing(cluster=cluster, kind=kind, listed_at=last_seen_at, through="", uids=uid)
            if missing_at:
                yield Listing(cluster=cluster, kind=kind, listed_at=missing_at, through=uid, uids="")


def _with_narrow_listings(records: Sequence[Record]) -> Iterator[Record]:
    """Narrows each listing's range of uids to its one object, so that it does not mark other objects as gone.

    This must run after masking, which changes the order of uids.
    """
    uids = {record.uid for record in records if isinstance(record, Fact)}
    for record in records:
        if isinstance(record, Listing) and (uid := record.through):
            others = ",".join(sorted(other for other in uids if uid[:-1] < other < uid))
            yield msgspec.structs.replace(record, after=uid[:-1], uids=others)
        else:
            yield record


def _heartbeats(search: relevance.Search, row: Conclusion, now: datetime) -> Iterator[Heartbeat]:
    """Heartbeats that say when the cluster was watched.

    They name the cloud provider, because the nodes from which it would be detected may not be in the bundle.
    """
    provider = None if row.provider == "other" else row.provider
    yield Heartbeat(cluster=row.cluster, started_at=now, ended_at=now, watched=False, provider=provider)
    for stretch in search.query(_COVERAGE).dicts():
        yield Heartbeat(cluster=row.cluster, provider=provider, **stretch)
