"""What other tests rely on: determinism, independent stories, coverage and the presets."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import msgspec
import pytest

from whypending.model.errors import ConfigError
from whypending.model.records import Heartbeat, Listing, PodRecord
from whypending.simulate import (
    Cluster,
    CoverageGap,
    Episode,
    Fleet,
    Simulation,
    busy_fleet,
    clusters,
    demo_fleet,
    storm,
    story_fleet,
)

SMALL = Fleet(seed=5, clusters=clusters(2), duration=timedelta(hours=4), fault_rate=30)
GKE = SMALL.clusters[0].name


def stream(fleet):
    return list(Simulation(fleet).watch_events())


def versions(fleet):
    return {msgspec.json.encode(event) for event in Simulation(fleet).watch_events()}


def records(fleet):
    return [record for batch in Simulation(fleet).records() for record in batch]


def test_the_seed_decides_the_stream():
    assert stream(SMALL) == stream(SMALL)
    assert versions(SMALL).isdisjoint(versions(replace(SMALL, seed=6)))


def test_a_shorter_fleet_is_the_start_of_a_longer_one():
    short = stream(replace(SMALL, duration=timedelta(hours=2)))
    assert short == stream(SMALL)[: len(short)]


def test_excluded_pods_leave_every_other_object_as_it_was():
    padded = replace(SMALL, excluded_pods=True)
    assert versions(SMALL) < versions(padded)
    before, after = Simulation(SMALL).truth, Simulation(padded).truth
    assert after.waits == before.waits
    reasons = {pod.excluded_reason for uid, pod in after.pods.items() if uid not in before.pods}
    assert reasons == {"daemonset", "prebound", "placeholder", "provider_system"}


def test_an_outage_that_adds_no_node_leaves_every_other_object_as_it_was():
    healthy = replace(SMALL, fault_rate=0)
    outage = Episode("stockout", GKE, timedelta(hours=1), lasts=timedelta(days=1))
    assert versions(healthy) < versions(replace(healthy, episodes=(outage,)))


def test_an_outage_leaves_the_rest_of_the_truth_as_it_was():
    before = Simulation(SMALL).truth
    after = Simulation(replace(SMALL, episodes=(Episode("never_ready", GKE),))).truth
    assert len(after.pods) > len(before.pods)
    assert {uid: after.pods[uid] for uid in before.pods} == before.pods


def test_a_healthy_fleet_has_no_fault():
    truth = Simulation(Fleet(duration=timedelta(hours=8), fault_rate=0)).truth
    assert truth.classes() == {"waiting_for_node"}
    assert truth.incidents == []


def test_a_scale_up_cut_off_before_its_deadline_has_not_failed():
    truth = Simulation(replace(story_fleet("never_joined_timed_out"), duration=timedelta(minutes=15))).truth
    assert [row.outcome for row in truth.scale_ups] == ["in_progress"]
    assert {(pod.outcome, pod.root_cause) for pod in truth.pods.values()} == {("pending", "waiting_for_node")}


def pod_coverage(delivered, cluster):
    beats = [r for r in delivered if isinstance(r, Heartbeat) and (r.cluster, r.kind) == (cluster, "Pod")]
    holes = [(a.ended_at, b.started_at) for a, b in pairwise(beats) if a.ended_at != b.started_at]
    return beats[0].started_at, beats[-1].ended_at, holes


def test_heartbeats_cover_the_fleet_but_for_a_gap():
    since, until = SMALL.start + timedelta(hours=1), SMALL.start + timedelta(hours=3)
    fleet = replace(SMALL, gaps=(CoverageGap(GKE, since - SMALL.start, until - since),))
    delivered = records(fleet)
    assert pod_coverage(delivered, GKE) == (SMALL.start, SMALL.end, [(since, until)])
    assert pod_coverage(delivered, SMALL.clusters[1].name) == (SMALL.start, SMALL.end, [])
    pods = [r for r in delivered if isinstance(r, PodRecord) and r.cluster == GKE]
    assert not any(since <= pod.seen_at < until for pod in pods)
    (listing,) = (r for r in delivered if isinstance(r, Listing) and r.kind == "Pod")
    assert set(listing.uids.split(",")) == {
        uid
        for uid, pod in Simulation(fleet).truth.pods.items()
        if pod.cluster == GKE and pod.created_at < until <= (pod.deleted_at or fleet.end)
    }


def test_the_demo_is_mostly_healthy_and_ends_with_open_problems():
    truth = Simulation(demo_fleet(datetime(2026, 11, 18, 9, tzinfo=UTC))).truth
    assert len({wait.provider for wait in truth.waits}) == 4
    assert sum(wait.wait_seconds <= 600 for wait in truth.waits) > 0.9 * len(truth.waits)
    still_open = {wait.root_cause for wait in truth.waits if wait.outcome == "pending"}
    assert {"node_never_joined", "cloud_quota_exceeded", "gpu_device_plugin_missing"} <= still_open


def test_a_storm_has_the_size_asked_for():
    truth = Simulation(storm(250, 40)).truth
    assert sum(pod.outcome == "pending" for pod in truth.pods.values()) == 250
    assert sum(node.gpus for node in truth.nodes) == 40


def test_a_vast_fleet_streams_without_being_worked_out_first():
    assert len(list(islice(Simulation(busy_fleet(10**10)).watch_events(), 500))) == 500


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"stories": ("stokout",)}, "no story 'stokout'"),
        ({"stories": ("pending_storm",)}, "does not recur"),
        ({"episodes": (Episode("claim_never_registered", GKE),)}, "only on eks"),
        ({"episodes": (Episode("stockout", "nowhere"),)}, "no cluster 'nowhere'"),
        ({"episodes": (Episode("empty_cluster", GKE),)}, "nothing else plays"),
        ({"clusters": (Cluster("a", "gke"), Cluster("a", "aks"))}, "name of its own"),
        ({"duration": timedelta(0)}, "more than zero"),
        ({"fault_rate": float("nan")}, "finite"),
    ],
)
def test_a_wrong_fleet_is_refused(changes, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Simulation(replace(SMALL, **changes))


def test_an_episode_of_no_pods_is_refused():
    with pytest.raises(ConfigError, match="at least one pod"):
        Episode("stockout", GKE, pods=0)
