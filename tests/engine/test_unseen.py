"""What dropped out of sight has waited until it was last seen, and no longer."""

import random

import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, minute
from whypending import api, explain
from whypending.bundle.bundling import bundle
from whypending.model.catalogue import load_catalogue
from whypending.model.records import Heartbeat, Listing
from whypending.sql.client import reader_on
from whypending.writer.analyzer import Analyzer

DAY = 24 * 60
WAITS = "SELECT pod, outcome, wait_seconds, lower_bound FROM time_to_schedule ORDER BY 1"


@pytest.fixture
def analyzer():
    with Analyzer.open(SETTINGS) as opened:
        yield opened


def feed(analyzer, timeline):
    analyzer.apply(timeline.take())
    analyzer.catch_up()


def summary(analyzer, name):
    query = explain.Query(target=name, include_ended=True)
    [finding] = explain.explain(reader_on(analyzer.connection), load_catalogue(), query)
    return finding.summary


def seen(timeline, at, *pods):
    """What a file says of pods that are in no whole list."""
    uids = ",".join(pod.uid for pod in pods)
    timeline.records += [
        Listing(cluster=timeline.cluster, kind="Pod", listed_at=minute(at), through="", uids=uids),
        Heartbeat(cluster=timeline.cluster, started_at=minute(at), ended_at=minute(at), watched=False),
    ]


def with_a_gap_of_two_days(cluster="test"):
    timeline = Timeline(cluster, watched=True)
    timeline.pod("vanished", gpus=8)
    stayed = timeline.pod("stayed", gpus=1)
    timeline.object("Workload", "queued", namespace="ml", pods=1, gpus=8, conditions="")
    timeline.until(1, kinds=("Pod", "Workload"))
    first = timeline.take()
    timeline.listing("Pod", 2 * DAY, stayed)
    timeline.listing("Workload", 2 * DAY)
    timeline.until(2 * DAY + 1, since=2 * DAY, kinds=("Pod", "Workload"))
    return timeline, first


def test_a_gap_is_billed_only_to_what_was_still_waiting_after_it(analyzer):
    timeline, first = with_a_gap_of_two_days()
    analyzer.apply(first)
    feed(analyzer, timeline)
    assert rows(analyzer, WAITS) == [
        ("stayed", "pending", 2 * 86_400 + 60, True),
        ("vanished", "abandoned", 60, True),
    ]
    assert rows(analyzer, "SELECT queue_seconds FROM workload_waits") == [(60,)]
    assert rows(analyzer, "SELECT round(sum(gpu_hours), 2) FROM wait_segments WHERE gpus = 8") == [(0.27,)]
    assert "last seen at 2026-11-17T09:01:00Z, and was gone by 2026-11-19T09:00:00Z" in summary(
        analyzer, "vanished"
    )


def test_the_order_of_lists_and_heartbeats_does_not_matter(analyzer):
    """Each cluster gets one record in each batch, in an order of its own."""
    clusters = [with_a_gap_of_two_days(f"seed-{seed}")[0].records for seed in range(3)]
    orders = [random.Random(seed).sample(own, len(own)) for seed, own in enumerate(clusters)]
    for batch in zip(*orders, strict=True):
        analyzer.apply(batch)
    analyzer.catch_up()
    records = [record for own in clusters for record in own]
    with loaded(records) as in_order:
        assert differences(contents(analyzer), contents(in_order)) == {}


def test_a_pods_events_show_it_while_pods_are_not_watched(analyzer):
    timeline = Timeline(watched=True)
    pod = timeline.pod()
    timeline.event(pod, 30, "FailedScheduling", pod.scheduled_message)
    timeline.until(1).listing("Pod", 50)
    feed(analyzer, timeline.until(51, since=50))
    assert rows(analyzer, WAITS) == [("pod", "abandoned", 1800, True)]


def test_a_namespace_that_is_no_longer_watched_stops_ageing_until_it_is_again(analyzer):
    timeline = Timeline(watched=True)
    pod = timeline.pod()
    feed(analyzer, timeline.until(5))
    narrower = {"cluster": "test", "kind": "Pod", "namespace": "web"}
    timeline.records.append(Heartbeat(**narrower, started_at=minute(6), ended_at=minute(DAY)))
    feed(analyzer, timeline)
    assert rows(analyzer, WAITS) == [("pod", "abandoned", 300, True)]
    assert "may not have ended" in summary(analyzer, "pod")

    timeline.listing("Pod", DAY, pod)
    feed(analyzer, timeline.until(DAY + 1, since=DAY))
    assert rows(analyzer, WAITS) == [("pod", "pending", 86_460, True)]


def test_a_pod_that_only_an_old_file_shows_has_waited_until_that_file(analyzer):
    timeline = Timeline()
    old, both = timeline.pod("old"), timeline.pod("both")
    seen(timeline, 5, old, both)
    feed(analyzer, timeline)
    seen(timeline, 7 * DAY, both)
    feed(analyzer, timeline)
    assert rows(analyzer, WAITS) == [("both", "pending", 7 * 86_400, True), ("old", "abandoned", 300, True)]


def test_an_end_that_a_filtered_list_suggested_is_taken_back_by_the_next_sighting(analyzer):
    timeline = Timeline()
    pod, node = timeline.pod(), timeline.node()
    for at, present in ((5, True), (10, False), (15, True)):
        timeline.listing("Pod", at, *[pod] * present)
        timeline.listing("Node", at, *[node] * present)
        feed(analyzer, timeline.until(at))
        assert rows(analyzer, "SELECT outcome = 'pending', removed_at IS NULL FROM pod_waits, nodes") == [
            (present, present)
        ]


def test_two_lists_taken_at_one_moment_add_up(analyzer):
    timeline = Timeline()
    for name in ("first", "second"):
        timeline.listing("Pod", 5, timeline.pod(name))
        feed(analyzer, timeline.until(5))
    assert rows(analyzer, "SELECT DISTINCT outcome FROM pod_waits") == [("pending",)]


@pytest.mark.parametrize("mask_names", [False, True])
@pytest.mark.parametrize("is_looked_for", [False, True])
def test_a_bundle_replays_the_same_end(analyzer, is_looked_for, mask_names):
    timeline = Timeline()
    seen(timeline, 5, timeline.pod("old"))
    if is_looked_for:
        timeline.listing("Pod", DAY)
    seen(timeline, DAY, timeline.pod("new", DAY - 1))
    feed(analyzer, timeline)
    evidence = bundle(
        reader_on(analyzer.connection), explain.Query(target="old", include_ended=True), mask_names
    )
    [replayed] = api.explain_text(evidence, settings=SETTINGS)
    assert "last seen at 2026-11-17T09:05:00Z" in replayed.summary
    assert ("was gone by 2026-11-18T09:00:00Z" in replayed.summary) == is_looked_for


@pytest.mark.parametrize(("watched", "outcome"), [(True, "abandoned"), (False, "pending")])
def test_a_pod_that_is_known_from_a_fresh_event_is_gone_only_if_a_watchers_list_lacks_it(watched, outcome):
    timeline = Timeline(watched=watched)
    pod = timeline.pod()
    timeline.take()
    timeline.event(pod, 0, "FailedScheduling", pod.scheduled_message)
    timeline.listing("Pod", 0.1)
    with loaded(timeline.until(5, since=0.1).take()) as analyzer:
        assert rows(analyzer, "SELECT outcome FROM pod_waits") == [(outcome,)]
