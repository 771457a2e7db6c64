"""Cuts clusters' records into the batches of a live analyzer, with heartbeats as time passes."""

import math
from collections import defaultdict
from datetime import UTC, datetime

from whypending.model.records import Heartbeat

_BUSY_KINDS = ("Pod", "Node", "Event")
_SLOW_BEAT_SECONDS = 30
# A heartbeat that covers more has its whole stretch recomputed, which would hide a missed wake-up.
LONGEST_BEAT_SECONDS = 60
# A few long heartbeats come last, by which incidents close and what ended is archived.
LAST_BEATS_SECONDS = (600, 3600, 5 * 3600)


def each_second(watched, beat_seconds, deadline_seconds):
    """One batch for each second in which anything is sent, through the deadline after the last record."""
    sent = defaultdict(list)
    for fact in watched.facts:
        sent[math.ceil(fact.seen_at.timestamp())].append(fact)
    start, quiet_from = min(sent) - 1, max(sent) + deadline_seconds
    beats = list(range(start + beat_seconds, quiet_from + beat_seconds + 1, beat_seconds))
    beats += [beats[-1] + later for later in LAST_BEATS_SECONDS]
    for kind in watched.kinds:
        since, pause = start, 0 if kind in _BUSY_KINDS else _SLOW_BEAT_SECONDS
        for until in beats:
            if until - since >= pause:
                stretch = {"started_at": _time(since), "ended_at": _time(until)}
                sent[until].append(Heartbeat(cluster=watched.cluster, kind=kind, **stretch))
                since = until
    return [sent[second] for second in sorted(sent)]


def side_by_side(clusters):
    """The batches of several clusters as one series, in which no batch has two seconds of a cluster.

    A cluster keeps its own clock, so they can share a batch's fixed cost. All begin and end together.
    """
    merged, last = [[] for _ in range(max(map(len, clusters)))], len(LAST_BEATS_SECONDS)
    for batches in clusters:
        paced = len(batches) - last
        places = [number * (len(merged) - last) // paced for number in range(paced)]
        for place, batch in zip([*places, *range(-last, 0)], batches, strict=True):
            merged[place] += batch
    return merged


def _time(second):
    return datetime.fromtimestamp(second, UTC)
