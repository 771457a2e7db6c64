"""Which clusters are watched, under which names, and what a wrong kubeconfig says."""

import json
import os
import threading

import pytest

from testbed.fake_api import FakeApi, write_kubeconfig
from testbed.processes import free_port
from tests.watching.harness import settings_for
from whypending.ingest.sink import QueueSink
from whypending.ingest.watching import check_cluster, snapshot_cluster, watch_clusters
from whypending.ingest.watching.naming import find_clusters
from whypending.ingest.watching.targets import find_targets
from whypending.model.errors import ClusterError, ConfigError
from whypending.model.settings import ClusterSettings, Settings, WatchSettings

TABLES = {"prod": ClusterSettings(context="b", provider="aks")}


@pytest.fixture
def kubeconfig(tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    return write_kubeconfig(tmp_path / "nowhere", a=nowhere, b=nowhere)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("a", "a", None)]),
        ({"cluster": "x", "provider": "gke"}, [("x", "a", "gke")]),
        ({"contexts": ("b", "a", "b")}, [("b", "b", None), ("a", "a", None)]),
        ({"clusters": TABLES}, [("prod", "b", "aks")]),
        ({"clusters": TABLES, "cluster": "prod"}, [("prod", "b", "aks")]),
        ({"clusters": TABLES, "contexts": ("a", "b")}, [("a", "a", None), ("prod", "b", "aks")]),
    ],
)
def test_names(kubeconfig, options, expected):
    targets = find_targets(settings_for(kubeconfig, **options))
    assert [(target.name, target.context, target.provider) for target in targets] == expected


def test_two_clusters_under_one_name_is_an_error_but_one_cluster_twice_is_not(api, tmp_path):
    with FakeApi(uid="another") as other:
        kubeconfig = write_kubeconfig(tmp_path / "three", a=api.url, alias=api.url, b=other.url)
        assert len(find_clusters(settings_for(kubeconfig, cluster="x", contexts=("a", "alias")))) == 1
        with pytest.raises(ConfigError, match="'a' and 'b' would both be named 'x'"):
            find_clusters(settings_for(kubeconfig, cluster="x", contexts=("a", "b")))


def test_inside_a_cluster_a_name_is_required(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    with pytest.raises(ConfigError, match="Pass --cluster"):
        find_targets(Settings())
    (target,) = find_targets(Settings(watch=WatchSettings(cluster="prod")))
    assert (target.name, target.kubeconfig) == ("prod", None)


def test_unknown_context_lists_the_known_ones(kubeconfig):
    with pytest.raises(ConfigError, match=r"no context 'c'.*: a, b"):
        find_targets(settings_for(kubeconfig, contexts=("c",)))


CONTEXT = "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no kubeconfig"),
        ("", "no current context"),
        ("just words", "is not a kubeconfig"),
        ("kind: Pod", "is not a kubeconfig"),
        ("users:\n- token: made-up-token: [", "not valid YAML at line 2"),
        ("contexts: [1]", "malformed context"),
        (CONTEXT, "Cannot use the context 'a'"),
        (CONTEXT + "clusters: [{name: c, cluster: {}}]", "its server is not a URL"),
    ],
)
def test_wrong_kubeconfig(tmp_path, content, message):
    path = tmp_path / "kubeconfig"
    if content is not None:
        path.write_text(content)
    with pytest.raises(ConfigError, match=message) as caught:
        watch_clusters(settings_for(path), QueueSink(), threading.Event())
    assert "made-up-token" not in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_kubeconfigs_merge_as_in_kubectl_however_they_were_saved(api, tmp_path, encoding):
    saved, empty = tmp_path / "saved", tmp_path / "empty"
    saved.write_text(json.dumps(json.loads(api.kubeconfig.read_text()), indent=1), encoding, newline="\r\n")
    empty.touch()
    other = write_kubeconfig(tmp_path / "other", b=f"http://127.0.0.1:{free_port()}")
    paths = os.pathsep.join(map(str, (empty, saved, tmp_path / "absent", other)))
    assert {record.cluster for record in snapshot_cluster(settings_for(paths))} == {"test"}


def test_no_reachable_cluster_is_an_error(tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    settings = settings_for(write_kubeconfig(tmp_path / "k", a=nowhere, b=nowhere), contexts=("a", "b"))
    with pytest.raises(ClusterError, match=r"None of the 2 clusters.*\na: cannot reach 127.0.0.1"):
        watch_clusters(settings, QueueSink(), threading.Event())
    assert all("Connection refused" in check.problem for check in check_cluster(settings))
