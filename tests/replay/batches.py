"""Cuts clusters' records into the batches of a live analyzer, with heartbeats as time passes."""

import math
from collections import defaultdict
from datetime import UTC, datetime

from whypending.model.records import Heartbeat

_BUSY_KINDS = ("Pod", "Node", "Event")
_SLOW_BEAT_SECONDS = 30
# By then incidents have closed, and what ended has been archived.
_LAST_BEAT_SECONDS = 5 * 3600


def each_second(watched, beat_seconds, deadline_seconds):
    """One batch for each second in which anything is sent.

    Heartbeats keep their pace until every deadline after the last record has passed, and then thin out.
    """
    sent = defaultdict(list)
    for fact in watched.facts:
        sent[math.ceil(fact.seen_at.timestamp())].append(fact)
    start, quiet_from = min(sent) - 1, max(sent) + deadline_seconds
    beats = list(range(start + beat_seconds, quiet_from + beat_seconds + 1, beat_seconds))
    while beats[-1] < quiet_from + _LAST_BEAT_SECONDS:
        beats.append(beats[-1] + max(2 * (beats[-1] - quiet_from), _SLOW_BEAT_SECONDS))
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
    merged = [[] for _ in range(max(map(len, clusters)))]
    for batches in clusters:
        for number, batch in enumerate(batches):
            merged[number * len(merged) // len(batches)] += batch
    return merged


def _time(second):
    return datetime.fromtimestamp(second, UTC)
