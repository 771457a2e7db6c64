"""Faults that a real API server cannot be made to show on demand."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from testbed.fake_api import pod, write_kubeconfig
from testbed.processes import free_port, wait_until
from tests.watching.harness import Watching, settings_for
from whypending.ingest.sink import QueueSink
from whypending.ingest.watching import following, snapshot_cluster
from whypending.model.errors import ClusterError, KafkaError
from whypending.model.records import EventRecord, Heartbeat, Listing, PodRecord, Rejected


def test_410_on_a_page_starts_the_list_over(api):
    for name in "abcde":
        api.put("pods", pod(name))
    api.scripts["pods", "page"].append(lambda request: request.refuse(410, "continue parameter is too old"))
    with Watching(api.kubeconfig, page_size=2) as watching:
        watching.first(Heartbeat, kind="Pod")
    assert [len(listing.uids.split(",")) for listing in watching.all(Listing, kind="Pod")] == [5]
    assert [record.name for record in watching.all(PodRecord)] == list("abcde")
    assert len(api.asked("pods", "list")) == 2


@pytest.mark.parametrize("verb", ["page", "watch"])
def test_429_waits_as_told_and_does_not_relist(api, verb):
    for name in "abc":
        api.put("pods", pod(name))
    api.scripts["pods", verb].append(lambda request: request.refuse(429, headers=[("Retry-After", "1")]))
    with Watching(api.kubeconfig, page_size=2):
        wait_until(lambda: len(api.asked("pods", verb)) > 1)
    refused, again = api.asked("pods", verb)[:2]
    assert again["at"] - refused["at"] >= 1
    assert again | {"at": 0} == refused | {"at": 0}
    assert len(api.asked("pods", "list")) == 1


def test_watch_that_ends_early_claims_nothing(api):
    api.scripts["pods", "watch"].extend([lambda request: request.stream()] * 100)
    with Watching(api.kubeconfig) as watching:
        wait_until(lambda: len(api.asked("pods", "watch")) > 2)
    (beat,) = watching.all(Heartbeat, kind="Pod")
    assert beat.started_at == beat.ended_at


def test_lines_may_be_split_anywhere_and_laid_out_in_any_way(api):
    body = pod("a")
    body["metadata"]["resourceVersion"] = "70"
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "77"}}}
    data = f"{json.dumps({'object': body, 'type': 'ADDED'})}\n{json.dumps(bookmark)}\n".encode()
    api.scripts["pods", "watch"].append(lambda request: request.stream(data[:9], data[9:-30], data[-30:]))
    with Watching(api.kubeconfig) as watching:
        wait_until(lambda: len(api.asked("pods", "watch")) > 1)
    assert watching.first(PodRecord).name == "a"
    assert api.asked("pods", "watch")[1]["resourceVersion"] == "77"


def test_line_that_is_not_json_relists(api):
    api.scripts["pods", "watch"].append(lambda request: request.stream(b"<html>\n"))
    with Watching(api.kubeconfig) as watching:
        wait_until(lambda: len(watching.all(Listing, kind="Pod")) == 2)


def test_versions_that_went_backwards_relist(api):
    def restore(request):
        api.version = 1
        request.refuse(503)

    api.version = 900
    api.scripts["pods", "watch"].append(restore)
    with Watching(api.kubeconfig) as watching:
        wait_until(lambda: len(api.asked("pods", "watch")) > 1)
    assert [watch["resourceVersion"] for watch in api.asked("pods", "watch")[:2]] == ["900", "1"]
    assert watching.of("Pod").relists == 1


def test_quiet_event_watch_keeps_its_version_fresh(api, monkeypatch):
    monkeypatch.setattr(following, "_QUIET_SECONDS", 0)
    with Watching(api.kubeconfig) as watching:
        watching.first(Heartbeat, kind="Event")
        api.version = 500
        wait_until(lambda: any(watch["resourceVersion"] == "500" for watch in api.asked("events", "watch")))
    assert watching.gaps("Event") == []


def test_unreadable_object_is_rejected_once_still_listed_and_leaves_a_gap(api):
    with Watching(api.kubeconfig, resync_seconds=2.5) as watching:
        watching.first(Heartbeat, kind="Pod")
        api.put("pods", pod("bad", phase=7))
        api.put("pods", pod("bad", phase=7))
        api.put("pods", pod("good"))
        watching.first(PodRecord, name="good")
        assert [rejected.position for rejected in watching.all(Rejected)] == ["ml/bad"]
        watching.first(Listing, kind="Pod", uids="uid-bad,uid-good")
    assert len(watching.gaps("Pod")) == 1


def test_resync_sends_everything_again_without_a_gap(api):
    api.put("pods", pod("a"))
    with Watching(api.kubeconfig, resync_seconds=0.5) as watching:
        wait_until(lambda: len(watching.all(PodRecord)) == 2)
        watching.await_heartbeats("Pod")
    assert (watching.gaps("Pod"), watching.of("Pod").relists) == ([], 0)


def test_failing_sink_holds_the_watch_and_loses_nothing(api):
    class Failing(Watching):
        failing = False

        def send(self, records):
            if self.failing:
                raise KafkaError("the broker is away")
            super().send(records)

    with Failing(api.kubeconfig) as watching:
        watching.await_state("Pod", "watching")
        watching.failing = True
        api.put("pods", pod("held"))
        created_at = datetime.now(UTC)
        watching.await_state("Pod", "failing")
        wait_until(lambda: watching.stats.stalled(grace_seconds=0.2))
        watching.failing = False
        watching.await_coverage("Pod")
    before = watching.records[: watching.records.index(watching.first(PodRecord))]
    assert not [r for r in before if isinstance(r, Heartbeat) and r.kind == "Pod" and r.ended_at > created_at]
    assert watching.gaps("Pod") == []


def test_watch_that_was_behind_all_its_time_claims_nothing(api):
    class Slow(Watching):
        def send(self, records):
            time.sleep(1.5 * isinstance(records[0], PodRecord))
            super().send(records)

    def busy(request):
        api.put("pods", pod("a"))
        request.watch()

    api.scripts["pods", "watch"].extend([busy, lambda request: time.sleep(2)])
    with Slow(api.kubeconfig) as watching:
        wait_until(lambda: len(api.asked("pods", "watch")) > 1)
    assert watching.all(PodRecord)
    assert len(watching.all(Heartbeat, kind="Pod")) == 1


def test_stop_is_not_held_up_by_a_full_sink(api):
    sink = QueueSink(capacity=1)
    with Watching(api.kubeconfig, sink=sink):
        wait_until(lambda: len(sink))
    sink.close()
    assert len(sink.take(100, 0)) == 1


def test_times_are_the_api_servers(api):
    api.skew = -86_400
    api.put("pods", pod("a"))
    with Watching(api.kubeconfig) as watching:
        times = (watching.first(PodRecord).seen_at, watching.first(Heartbeat).ended_at)
    yesterday = datetime.now(UTC) - timedelta(days=1)
    assert all(abs(at - yesterday) < timedelta(minutes=1) for at in times)


def test_unreachable_cluster_stops_no_other(api, tmp_path):
    dead = f"http://127.0.0.1:{free_port()}"
    kubeconfig = write_kubeconfig(tmp_path / "two", dead=dead, test=api.url)
    with Watching(kubeconfig, contexts=("dead", "test")) as watching:
        watching.first(Heartbeat, cluster="test", kind="Pod")
        assert "Connection refused" in wait_until(lambda: watching.stats.problems.get("dead"))
    assert {
        record.cluster for record in snapshot_cluster(settings_for(kubeconfig, contexts=("dead", "test")))
    } == {"test"}


def test_server_that_is_no_api_server_is_named_as_such(api):
    api.scripts["apis", "list"].append(lambda request: request.answer(b"<html>Sign in</html>"))
    with pytest.raises(ClusterError, match="is not an API server's"):
        snapshot_cluster(settings_for(api.kubeconfig))


def test_only_one_config_map_and_no_secret_or_log_is_asked_for(api):
    api.put("pods", crashed("a", "state"))
    with Watching(api.kubeconfig, services=True) as watching:
        watching.first(PodRecord)
        wait_until(lambda: api.asked("configmaps", "watch") and api.asked("services", "list"))
    selectors = {
        request.get("fieldSelector") for request in api.requests if request["key"][0] == "configmaps"
    }
    assert selectors == {"metadata.name=cluster-autoscaler-status"}
    assert not {"secrets", "log"} & {request["key"][0] for request in api.requests}


def crashed(name, where, phase="Running"):
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": "2026-01-01T00:05:00Z"}}
    return pod(
        name,
        phase=phase,
        containerStatuses=[{"name": "main", "restartCount": 1, "state": {"running": {}}, where: ended}],
    )


@pytest.mark.parametrize(("where", "previous"), [("state", None), ("lastState", "true")])
def test_log_tail_of_a_crash_is_fetched_once_and_redacted(api, where, previous):
    api.log = b"password=made-up-Secret-123\n10%\r100%\r\n\xffCUDA out of memory\n"
    api.put("pods", crashed("a", where))
    with Watching(api.kubeconfig, log_tails=True) as watching:
        watching.first(EventRecord, reason="ContainerLog", kind="Pod", object_uid="uid-a")
        api.put("pods", crashed("a", where, phase="Failed"))
        api.put("pods", crashed("b", where))
        watching.first(EventRecord, object_uid="uid-b")
    lines = [event.message for event in watching.all(EventRecord, object_uid="uid-a")]
    assert lines == ["password=[redacted]", "100%", "\ufffdCUDA out of memory"]
    assert [request.get("previous") for request in api.asked("log", "list")] == [previous] * 2
    snapshot = snapshot_cluster(settings_for(api.kubeconfig, log_tails=True))
    assert sum(isinstance(record, EventRecord) for record in snapshot) == 6


@pytest.mark.parametrize(
    "current",
    [
        b"2026-01-01T01:05:02.000000001+01:00 starting\n",
        b"unable to retrieve container logs for containerd://1",
    ],
    ids=["started again", "removed"],
)
def test_log_tail_is_the_crashed_runs_even_if_the_container_has_moved_on(api, current):
    api.put("pods", crashed("a", "state"))
    api.scripts["log", "list"].append(lambda request: request.answer(current))
    api.log = b"2026-01-01T00:05:00.9Z Traceback\n2026-01-01T00:05:00.91Z   NCCL error\n"
    records = snapshot_cluster(settings_for(api.kubeconfig, log_tails=True))
    assert [each.message for each in records if isinstance(each, EventRecord)] == [
        "Traceback",
        "  NCCL error",
    ]
    assert [request.get("previous") for request in api.asked("log", "list")] == [None, "true"]


@pytest.mark.parametrize(("code", "times", "relists"), [(500, 1, 0), (500, 2, 1), (429, 2, 0)])
def test_error_in_the_stream_relists_only_if_the_watch_cannot_get_past_it(api, code, times, relists):
    line = json.dumps({"type": "ERROR", "object": {"code": code, "message": "no"}}).encode() + b"\n"
    api.scripts["pods", "watch"].extend([lambda request: request.stream(line)] * times)
    with Watching(api.kubeconfig) as watching:
        wait_until(lambda: len(api.asked("pods", "watch")) > times)
    assert watching.of("Pod").relists == relists


def test_cache_that_is_behind_is_waited_for_as_long_as_client_go_would(api):
    message = "Timeout: Too large resource version: 9, current: 7"
    api.put("pods", pod("a"))
    api.scripts["pods", "list"].extend(
        [lambda request: request.refuse(429, message, [("Retry-After", "0")])] * 9
    )
    assert any(isinstance(record, PodRecord) for record in snapshot_cluster(settings_for(api.kubeconfig)))


def test_empty_replies_may_hold_nulls(api):
    api.scripts["apis", "list"].append(lambda request: request.answer({"groups": None}))
    api.scripts["pods", "list"].append(lambda request: request.answer({"metadata": {}, "items": None}))
    assert "Pod" in {record.kind for record in snapshot_cluster(settings_for(api.kubeconfig))}
