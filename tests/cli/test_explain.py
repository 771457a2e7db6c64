import json
import os

import pytest

from tests.cli.support import NEVER_JOINED, NOW, POD, call
from whypending import api

INSUFFICIENT = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu."


def test_a_file_is_explained_with_no_store(cli, tmp_path):
    findings = cli("explain", POD, "-f", NEVER_JOINED, "--now", NOW, "--json").json()
    assert [(f["root_cause"], f["state"], f["wait_seconds"]) for f in findings] == [
        ("node_never_joined", "open", 3000)
    ]
    assert list(tmp_path.iterdir()) == []


def test_a_name_may_follow_its_kind_as_for_kubectl(cli):
    [finding] = cli("explain", "pod", POD, "-f", NEVER_JOINED, "--now", NOW, "--json").json()
    assert finding["root_cause"] == "node_never_joined"
    assert cli("explain", "one", "two").status == 2


def test_without_a_store_the_error_says_how_to_read_a_pipe(cli):
    assert "`-f -`" in cli("explain").err


def test_check_takes_its_manifest_as_kubectl_does(cli):
    assert "absent.yaml" in cli("check", "-f", "absent.yaml").err
    assert cli("check").status == cli("check", "one.yaml", "-f", "two.yaml").status == 2


def test_the_join_deadline_is_a_flag(cli):
    [finding] = cli(
        "explain", POD, "-f", NEVER_JOINED, "--now", NOW, "--json", "--join-deadline", "2h"
    ).json()
    assert finding["root_cause"] == "waiting_for_node"


def test_a_paste_through_the_api():
    [finding] = api.explain_text(INSUFFICIENT, settings=api.Settings())
    assert finding.root_cause == api.classify([("", INSUFFICIENT)], settings=api.Settings())[0][0]


@pytest.mark.parametrize(
    "content", [b"", b"Dear team,\nthe quarterly figures are attached.\n", b'{"a": 1}', bytes(range(256))]
)
def test_input_that_is_not_kubernetes_data_says_what_was_expected(cli, content):
    assert "Expected the output of" in cli("explain", "-f", "-", stdin=content).refusal()


def test_healthy_input_says_that_nothing_is_wrong(cli):
    table = "NAME        READY   STATUS    RESTARTS   AGE\ntrainer-0   1/1     Running   0          9m\n"
    status, out, _ = cli("explain", "-f", "-", stdin=table)
    assert (status, out.split()[0], "Looked at 1 pod" in out) == (0, "Nothing", True)
    assert cli("explain", "-f", "-", "--json", stdin=table).json() == []


def test_a_pod_that_was_only_placed_may_not_be_well(cli):
    line = "Successfully assigned ml/trainer-0 to node-1"
    status, out, _ = cli("explain", "-f", "-", stdin=line)
    assert (status, out.startswith("Cannot tell"), "Nothing" in out) == (0, True, False)
    _, out, err = cli("explain", "-f", "-", "--json", stdin=line)
    assert (out.strip(), "Cannot tell" in err) == ("[]", True)


def test_text_from_a_cluster_cannot_steer_the_terminal(cli):
    content = json.loads(NEVER_JOINED.read_text())
    for item in content["items"]:
        if "message" in item:
            item["message"] += " \x1b]0;owned\x07\u202e"
    status, out, err = cli("explain", "-f", "-", "--now", NOW, stdin=json.dumps(content))
    assert status == 0
    assert "owned" in out
    assert not {"\x1b", "\x07", "\u202e"} & set(out + err)


def test_json_is_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "paste.txt").write_text(f"{INSUFFICIENT} Caf\xe9.", encoding="utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = call("explain", "-f", "paste.txt", "--json", cwd=tmp_path, env=ascii_only, encoding="utf-8")
    assert "Caf\xe9" in json.loads(done.stdout)[0]["summary"]


def test_the_store_is_narrowed_by_name_cluster_and_incident(cli, store):
    [(incident,)] = api.sql("SELECT incident_id FROM pod_waits").rows
    for narrowing in ([], [POD], ["--cluster", "prod"], ["--incident", incident]):
        findings = cli("explain", *narrowing, "--json").json()
        assert [f["root_cause"] for f in findings if f["kind"] == "Pod"] == ["node_never_joined"]


@pytest.mark.parametrize(
    "narrowing",
    [["ml/typo"], ["other/workspace-7f3a"], ["--cluster", "typo"], ["--node", "x"], ["--incident", "x"]],
)
def test_a_name_that_is_not_on_record_is_an_error(cli, store, narrowing):
    assert narrowing[-1] in cli("explain", *narrowing).refusal()


def test_a_subject_whose_problem_has_ended_is_shown_in_text_and_noted_in_json(cli, store):
    [pod] = [item for item in json.loads(NEVER_JOINED.read_text())["items"] if item["kind"] == "Pod"]
    pod["metadata"] |= {"deletionTimestamp": "2026-11-17T09:55:00Z", "resourceVersion": "999999999"}
    deletion = json.dumps({"type": "DELETED", "object": pod})
    assert (
        cli("import", "-", "--cluster", "prod", "--now", "2026-11-17T10:00:00Z", stdin=deletion).status == 0
    )

    assert "node_never_joined" in cli("explain", POD).out
    as_json = cli("explain", POD, "--json")
    assert as_json.json() == []
    assert "--all" in as_json.err
    assert [f["state"] for f in cli("explain", POD, "--json", "--all").json()] == ["ended"]


@pytest.mark.parametrize("naming", [["pod/workspace-7f3a", "-n", "ml"], ["-n", "ml"]])
def test_a_subject_may_be_named_as_for_kubectl(cli, store, naming):
    assert [f["name"] for f in cli("explain", *naming, "--json").json()] == ["workspace-7f3a"]


def test_a_wait_that_the_inputs_clock_may_hide_comes_with_a_note(cli):
    assert "--now now" in cli("explain", "-f", NEVER_JOINED, "--join-deadline", "2h").err


def test_a_bundle_needs_no_store(cli, tmp_path):
    bundle = cli("bundle", POD, "-f", NEVER_JOINED, "--now", NOW).out
    [finding] = cli("explain", POD, "-f", "-", "--json", stdin=bundle).json()
    assert finding["root_cause"] == "node_never_joined"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.servers
def test_rights_to_the_named_namespace_are_enough_whatever_the_contexts_own(cli, control_plane, tmp_path):
    namespace = control_plane.create_namespace()
    control_plane.grant(namespace, ["pods", "events"], cluster_wide=False)
    control_plane.create_pod(namespace, "held", schedulingGates=[{"name": "example.com/approval"}])
    kubeconfig = control_plane.write_kubeconfig(tmp_path / "own", token=control_plane.create_token(namespace))
    live = ["--kubeconfig", kubeconfig, "-n", namespace]

    [finding] = cli("explain", "held", *live, "--json").json()
    assert finding["root_cause"] == "scheduling_gated"
    assert "example.com/approval" in cli("bundle", "held", *live).out
    assert "may not list" in cli("explain", "unlisted", *live).refusal()


def test_a_bundle_reads_back_to_the_same_cause(cli, store):
    bundle = cli("bundle", POD).out
    read_back = cli("explain", POD, "-f", "-", "--json", stdin=bundle)
    [finding] = read_back.json()
    assert read_back.err == ""
    assert (finding["root_cause"], finding["wait_seconds"]) == ("node_never_joined", 3000)
    assert "ml/typo" in cli("bundle", "ml/typo").refusal()
