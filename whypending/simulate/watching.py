"""A simulated watcher: the records and heartbeats that it would send for one cluster."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import msgspec

from whypending.ingest.decoding import decode_object
from whypending.model.kinds import KINDS, find_kind
from whypending.model.records import (
    AUTOSCALER_STATUS,
    COREWEAVE_POOL,
    KARPENTER_POOL,
    Heartbeat,
    Listing,
    Record,
)
from whypending.simulate.fleet import Cluster, Fleet
from whypending.simulate.world.cluster import WatchEvent

_EVENT_LIFETIME = timedelta(hours=1)
_ONLY_ON = {"NodeClaim": "eks", KARPENTER_POOL: "eks", COREWEAVE_POOL: "coreweave"}
_encode = msgspec.json.Encoder().encode


def _kind_of(event: WatchEvent) -> str:
    kind = find_kind(event.object["kind"], event.object["apiVersion"])
    return kind.name if kind else str(event.object["kind"])


def _is_expiry(event: WatchEvent) -> bool:
    return event.type == "DELETED" and event.object["kind"] == "Event"


def _decode(event: WatchEvent, seen_at: datetime) -> list[Record]:
    return decode_object(
        _encode(event.object), _kind_of(event), event.cluster, seen_at, event.type == "DELETED"
    )


def _watched_stretches(fleet: Fleet, cluster: str) -> Iterator[tuple[datetime, datetime]]:
    since = fleet.start
    for gap in sorted((gap for gap in fleet.gaps if gap.cluster == cluster), key=lambda gap: gap.at):
        gap_start = fleet.start + gap.at
        if since < min(gap_start, fleet.end):
            yield since, min(gap_start, fleet.end)
        since = max(since, gap_start + gap.lasts)
    if since < fleet.end:
        yield since, fleet.end


class Watcher:
    """Misses what happens in a gap, and after one lists what exists, as a restarted watcher does."""

    def __init__(self, fleet: Fleet, cluster: Cluster, events: Iterable[WatchEvent]) -> None:
        self._fleet, self._cluster = fleet, cluster.name
        self._events = iter(events)
        self._next = next(self._events, None)
        self._kinds = [
            kind.name
            for kind in KINDS
            if not kind.optional and _ONLY_ON.get(kind.name, cluster.provider) == cluster.provider
        ]
        self._beat = min(max(fleet.duration / 32, timedelta(minutes=30)), timedelta(days=2))
        self._has_gaps = any(gap.cluster == cluster.name for gap in fleet.gaps)
        self._existing: dict[str, WatchEvent] = {}

    def deliveries(self) -> Iterator[tuple[datetime, list[Record]]]:
        for since, until in _watched_stretches(self._fleet, self._cluster):
            if since > self._fleet.start:
                yield since, self._relist(since)
            while since < until:
                beat = min(since + self._beat, until)
                for event in self._until(beat):
                    if not _is_expiry(event):
                        yield event.time, _decode(event, event.time)
                yield (
                    beat,
                    [
                        Heartbeat(cluster=self._cluster, kind=kind, started_at=since, ended_at=beat)
                        for kind in self._kinds
                    ],
                )
                since = beat

    def _until(self, time: datetime) -> Iterator[WatchEvent]:
        while (event := self._next) and event.time < time:
            if self._has_gaps and event.type == "DELETED":
                self._existing.pop(event.object["metadata"]["uid"], None)
            elif self._has_gaps and event.object["kind"] != "Event":
                self._existing[event.object["metadata"]["uid"]] = event
            yield event
            self._next = next(self._events, None)

    def _relist(self, time: datetime) -> list[Record]:
        unexpired = {
            event.object["metadata"]["uid"]: event
            for event in self._until(time)
            if event.object["kind"] == "Event"
            and not _is_expiry(event)
            and time - event.time < _EVENT_LIFETIME
        }
        records = [
            record for event in (self._existing | unexpired).values() for record in _decode(event, time)
        ]
        uids: defaultdict[str, list[str]] = defaultdict(list)
        for uid, event in self._existing.items():
            uids[_kind_of(event)].append(uid)
        return records + [
            Listing(cluster=self._cluster, kind=kind, listed_at=time, uids=",".join(sorted(uids[kind])))
            for kind in self._kinds
            if kind not in ("Event", AUTOSCALER_STATUS)
        ]
