"""Faults of a real API server."""

import json
import sys
from datetime import UTC, datetime

import pytest

from testbed.processes import wait_until
from tests.servers.relay import Relay
from tests.watching.harness import Watching
from whypending.model.records import EventRecord, Heartbeat, Listing, NodeRecord, PodRecord

pytestmark = pytest.mark.servers


@pytest.fixture
def relay(control_plane, tmp_path):
    with Relay(control_plane.port) as relay:
        url = f"https://127.0.0.1:{relay.port}"
        relay.kubeconfig = control_plane.write_kubeconfig(tmp_path / "relayed", url=url)
        yield relay


def test_api_server_restart_and_objects_deleted_while_the_watcher_was_away(control_plane, relay):
    namespace = control_plane.create_namespace()
    control_plane.create_node("doomed")
    control_plane.create_pod(namespace, "doomed", schedulerName="nobody")
    kept = control_plane.create_pod(namespace, "kept", schedulerName="nobody")
    with Watching(relay.kubeconfig) as watching:
        watching.await_coverage("Pod", "Node", "Event")
        relay.cut()
        control_plane.delete(f"/api/v1/namespaces/{namespace}/pods/doomed")
        control_plane.delete("/api/v1/nodes/doomed")
        control_plane.create_event(kept, "WhileAway", "m")
        away_at = datetime.now(UTC)
        control_plane.restart_api_server()
        relay.mend()
        watching.await_coverage("Pod", "Node", "Event")
    assert watching.all(Listing, kind="Pod")[-1].uids == kept["metadata"]["uid"]
    assert watching.all(Listing, kind="Node")[-1].uids == ""
    # No deletion is invented, and no unchanged object is sent twice.
    assert not watching.all(PodRecord, deleted=True) + watching.all(NodeRecord, deleted=True)
    assert len(watching.all(PodRecord, name="kept")) == 1
    ((start, end),) = watching.gaps("Pod")
    assert start < away_at < end
    assert watching.of("Pod").relists == 1
    # Events are watched in etcd itself, so they resume with no gap.
    assert watching.all(EventRecord, reason="WhileAway")
    assert watching.gaps("Event") == []


def test_410_in_the_stream_relists_and_leaves_a_gap(control_plane, relay):
    pod = control_plane.create_pod(control_plane.create_namespace(), "p", schedulerName="nobody")
    with Watching(relay.kubeconfig) as watching:
        watching.await_coverage("Event")
        relay.cut()
        for number in range(3):
            control_plane.create_event(pod, "WhileAway", str(number))
        control_plane.compact()
        relay.mend()
        watching.await_coverage("Event")
    assert sorted(event.message for event in watching.all(EventRecord, reason="WhileAway")) == ["0", "1", "2"]
    assert watching.of("Event").relists == len(watching.gaps("Event")) == 1


def test_silent_connection_proves_nothing_until_the_watch_has_resumed(control_plane, relay):
    namespace = control_plane.create_namespace()
    with Watching(relay.kubeconfig) as watching:
        watching.await_coverage("Pod")
        relay.silence()
        control_plane.create_pod(namespace, "unseen", schedulerName="nobody")
        created_at = datetime.now(UTC)
        watching.await_coverage("Pod")
    before = watching.records[: watching.records.index(watching.first(PodRecord, name="unseen"))]
    assert all(
        beat.ended_at < created_at for beat in before if isinstance(beat, Heartbeat) and beat.kind == "Pod"
    )
    assert watching.of("Pod").errors >= 1
    assert (watching.of("Pod").relists, watching.gaps("Pod")) == (0, [])


def test_expired_token_runs_the_credential_plugin_again(control_plane, tmp_path):
    namespace = control_plane.create_namespace()
    control_plane.grant(namespace, ["pods", "events"])
    version = "client.authentication.k8s.io/v1"
    answer = tmp_path / "credential"

    def issue(token):
        answer.write_text(
            json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
        )

    issue(control_plane.create_token(namespace))
    plugin = {"apiVersion": version, "command": sys.executable}
    plugin["args"] = ["-Sc", f"print(open({str(answer)!r}).read())"]
    with Watching(control_plane.write_kubeconfig(tmp_path / "kubeconfig", user={"exec": plugin})) as watching:
        watching.await_coverage("Pod")
        assert watching.of("Node").state == "forbidden"
        issue(control_plane.token)
        # A token lasts ten minutes at least, but dies with its account.
        control_plane.delete(f"/api/v1/namespaces/{namespace}/serviceaccounts/default")
        watching.await_state("Node", "watching")
        watching.await_coverage("Pod")
    assert watching.gaps("Pod") == []


def test_permission_withdrawn_stops_that_kind_alone_until_it_is_back(control_plane, tmp_path):
    namespace = control_plane.create_namespace()
    control_plane.grant(namespace, ["pods", "events"])
    binding = control_plane.grant(namespace, ["nodes"])
    token = control_plane.create_token(namespace)
    with Watching(control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)) as watching:
        watching.await_coverage("Node")
        control_plane.delete(binding)
        watching.await_state("Node", "forbidden")
        claimed = watching.all(Heartbeat, kind="Node")
        control_plane.create_node("unseen")
        watching.await_coverage("Pod")
        assert watching.all(Heartbeat, kind="Node") == claimed
        assert "nodes cluster-wide" in watching.of("Node").problem
        control_plane.grant(namespace, ["nodes"])
        watching.first(NodeRecord, name="unseen")
        wait_until(lambda: watching.of("Node").problem is None)
