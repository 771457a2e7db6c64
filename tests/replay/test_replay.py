"""A replay second by second, a bulk import and a rebuild give the same tables."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.recorded.truths import path_of
from tests.replay import inputs
from tests.replay.batches import LONGEST_BEAT_SECONDS, each_second, side_by_side
from tests.replay.comparing import differences, replay
from whypending.model.records import Heartbeat

NAMES = """
    ca-autoscaler-dead ca-fallback ca-never-ready ca-scale-up-delay ca-silent-riders karpenter-cloud-quota-4m
    karpenter-never-registers-3m karpenter-not-running karpenter-stockout-then-fallback kueue-admission-check
    kueue-plain-pods-gated kueue-preemption-evicted kueue-quota-wait
"""
RECORDINGS = [path_of(name) for name in NAMES.split()]
SEEDS = range(4)
CLUSTERS = [path.name.removesuffix(".jsonl.gz") for path in RECORDINGS] + [f"seed-{seed}" for seed in SEEDS]
# What the recorded cluster-autoscaler was given as `max-node-provision-time`.
DEADLINE_SECONDS = 90


@pytest.fixture(scope="module")
def replayed():
    clusters = [*map(inputs.recorded, RECORDINGS), *(inputs.simulated(seed, minutes=20) for seed in SEEDS)]
    # Each heartbeat costs a batch. The whole sweep beats every five seconds, as a watcher does.
    batches = side_by_side([each_second(each, LONGEST_BEAT_SECONDS, DEADLINE_SECONDS) for each in clusters])
    return replay(batches, DEADLINE_SECONDS, moments=2)


@pytest.mark.parametrize("cluster", [*CLUSTERS, pytest.param(None, id="sums-over-clusters")])
def test_a_replay_equals_an_import_and_a_rebuild(replayed, cluster):
    own = [str(difference) for difference in replayed[1] if difference.cluster == cluster]
    assert not own, "\n".join(own)


def test_every_cluster_gave_findings_to_compare(replayed):
    tables = replayed[0]
    assert {dict(row)["cluster"] for row in tables["findings"]} == set(CLUSTERS)
    assert {"succeeded", "failed"} <= {dict(row)["outcome"] for row in tables["scale_ups"]}
    assert not tables["rejected_records"]


def test_a_heartbeat_never_vouches_for_a_record_that_comes_later():
    watched = inputs.recorded(RECORDINGS[0])
    sent = [record for batch in each_second(watched, 5, DEADLINE_SECONDS) for record in batch]
    assert [record for record in sent if not isinstance(record, Heartbeat)] == watched.facts
    times = [record.ended_at if isinstance(record, Heartbeat) else record.seen_at for record in sent]
    assert times == sorted(times)
    beats = [record for record in sent if isinstance(record, Heartbeat) and record.kind == "Node"]
    assert all(earlier.ended_at == later.started_at for earlier, later in pairwise(beats))
    assert (beats[-1].ended_at - watched.facts[-1].seen_at).total_seconds() > DEADLINE_SECONDS


def test_a_changed_or_repeated_row_is_shown():
    def waits(*rows):
        return {"waits": Counter(tuple(zip(("cluster", "cause"), row, strict=True)) for row in rows)}

    found = differences(waits(("a", "x"), ("b", "x"), ("b", "x")), waits(("a", "y"), ("b", "x")), "an import")
    assert [str(difference).splitlines() for difference in found] == [
        ["a: waits, against an import", "  replay cause=x", "  other  cause=y"],
        ["b: waits, against an import", "  replay cluster=b cause=x"],
    ]
