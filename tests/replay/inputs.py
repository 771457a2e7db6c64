"""Recordings and simulated clusters, each as the records that a watcher would send."""

import gzip
import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from whypending.ingest.watching.changes import Changes
from whypending.model.kinds import KINDS, find_kind
from whypending.model.records import Heartbeat
from whypending.simulate import PROVIDERS, STORIES, Cluster, Episode, Fleet, Simulation

# The fields that tell of a moment that has passed. The last is the autoscaler's, on its status.
_PAST = re.compile(
    r'(?:creationTimestamp|lastTimestamp|eventTime|last[A-Z]\w+Time|startedAt|finishedAt|last-updated)": "'
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)"
)


@dataclass(frozen=True)
class Watched:
    """One cluster: the kinds that are watched, and records that each have a `seen_at`."""

    cluster: str
    kinds: list[str]
    facts: list


def recorded(path):
    """A recording has no times of arrival, so a change is seen at the latest time that any has shown."""
    cluster = path.name.removesuffix(".jsonl.gz")
    changes = {kind: Changes(cluster, kind.name) for kind in KINDS}
    facts, groups, now = [], {""}, datetime.min.replace(tzinfo=UTC)
    for change in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        body, text = change["object"], json.dumps(change["object"])
        now = max(now, *_times(text, body["metadata"]))
        kind = find_kind(body["kind"], body["apiVersion"])
        if kind and kind.object_name in (None, body["metadata"]["name"]):
            changes[kind].add(text.encode(), now, facts, deleted=change["type"] == "DELETED")
            groups.add(kind.group)
    return Watched(cluster, [kind.name for kind in KINDS if kind.group in groups and not kind.opt_in], facts)


def _times(text, metadata):
    for time in _PAST.findall(text):
        yield datetime.fromisoformat(time).replace(tzinfo=UTC)
    if deadline := metadata.get("deletionTimestamp"):
        grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0))
        yield datetime.fromisoformat(deadline) - grace


def simulated(seed, minutes):
    """The seed picks a provider and two faults, which begin together and are repaired half way."""
    cluster = Cluster(f"seed-{seed}", PROVIDERS[seed % len(PROVIDERS)])
    faults = sorted(
        name
        for name, story in STORIES.items()
        if story.sort == "fault" and cluster.provider in story.providers
    )
    duration = timedelta(minutes=minutes)
    episodes = tuple(
        Episode(story, cluster.name, timedelta(minutes=1), duration / 2)
        for story in random.Random(seed).sample(faults, 2)
    )
    fleet = Fleet(seed=seed, clusters=(cluster,), duration=duration, stories=(), episodes=episodes)
    records = [record for chunk in Simulation(fleet).records() for record in chunk]
    kinds = sorted({record.kind for record in records if isinstance(record, Heartbeat)})
    return Watched(cluster.name, kinds, [record for record in records if not isinstance(record, Heartbeat)])
