"""Every SDK gets dummy credentials in place of its default chain, which would look for a metadata server."""

import os
from types import SimpleNamespace

import pytest

from testbed.certificates import write_certificate
from tests.cloud.stubs import Aws, Azure, Gcp, dummy_aws_environment


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("cloud"), "stub")


def _dummy_gcp(monkeypatch):
    from google.auth.credentials import Credentials

    class Dummy(Credentials):
        def refresh(self, request):
            self.token = "dummy"

    monkeypatch.setattr("google.auth.default", lambda *_, **__: (Dummy(), "acme"))


def _dummy_azure(monkeypatch):
    from azure.core.credentials import AccessToken

    dummy = SimpleNamespace(get_token=lambda *_, **__: AccessToken("dummy", 2**40))
    monkeypatch.setattr("whypending.ingest.cloud.capture.azure.DefaultAzureCredential", lambda **_: dummy)


@pytest.fixture(params=[Aws, Gcp, Azure])
def stub(request, certificate, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    trust = dict.fromkeys(("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"), str(certificate[0]))
    for name, value in (dummy_aws_environment(tmp_path) | trust).items():
        monkeypatch.setenv(name, value)
    if request.param is not Aws:
        {Gcp: _dummy_gcp, Azure: _dummy_azure}[request.param](monkeypatch)
    with request.param(certificate) as server:
        yield server
