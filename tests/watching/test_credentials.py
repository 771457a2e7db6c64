"""Kubeconfigs that work with kubectl, and that the `kubernetes` client alone would get wrong."""

import json
import ssl
import subprocess
import sys

import pytest

from testbed.certificates import write_certificate
from testbed.fake_api import FakeApi
from tests.watching.harness import settings_for
from whypending.ingest.watching import credentials, snapshot_cluster
from whypending.ingest.watching.targets import find_targets
from whypending.model.errors import ClusterError

VERSION = "client.authentication.k8s.io/v1"


def settings_with(folder, user, server="https://127.0.0.1:1", **cluster):
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "u", "user": user}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return settings_for(folder / "kubeconfig")


def credentials_of(folder, user, **cluster):
    return credentials.Credentials(*find_targets(settings_with(folder, user, **cluster)))


def plugin(code):
    return {"exec": {"apiVersion": VERSION, "command": sys.executable, "args": ["-Sc", code]}}


def test_plugin_with_a_short_lived_token_is_not_run_for_every_request(tmp_path, monkeypatch):
    answer = tmp_path / "answer"

    def issue(token):
        status = {"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
        answer.write_text(json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))

    user = plugin(f"print(open({str(answer)!r}).read())")
    patient, hasty = credentials_of(tmp_path, user), credentials_of(tmp_path, user)
    issue("first")
    patient.current()
    monkeypatch.setattr(credentials, "_RENEWAL_SECONDS", -1)
    hasty.current()
    issue("second")
    assert patient.current()[1] == [("Authorization", "Bearer first")]
    assert hasty.current()[1] == [("Authorization", "Bearer second")]


def test_plugin_that_fails_on_a_terminal_is_named_in_plain_words(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdin", subprocess.DEVNULL)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(ClusterError, match="failed: see its message above"):
        credentials_of(tmp_path, plugin("raise SystemExit('your login has lapsed')")).current()
    assert "your login has lapsed" in capfd.readouterr().err


def test_token_is_not_sent_in_the_clear(tmp_path):
    assert credentials_of(tmp_path, {"token": "made-up"}, server="http://127.0.0.1:1").current()[1] == []


def test_null_and_empty_values_are_not_set(tmp_path):
    (tmp_path / "token").write_text("made-up\n")
    user = {"token": "", "tokenFile": "token", "client-certificate-data": None, "auth-provider": None}
    access, headers = credentials_of(tmp_path, user, **{"proxy-url": None}).current()
    assert (access.proxy, headers) == (None, [("Authorization", "Bearer made-up")])


def test_authority_may_be_an_intermediate_one(tmp_path):
    authority = write_certificate(tmp_path, "cluster", write_certificate(tmp_path, "root"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*write_certificate(tmp_path, "server", authority))
    api = FakeApi()
    api.socket = context.wrap_socket(api.socket, server_side=True)
    with api:
        url = api.url.replace("http", "https")
        assert snapshot_cluster(
            settings_with(tmp_path, None, url, **{"certificate-authority": "cluster.crt"})
        )
