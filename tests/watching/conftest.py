import pytest

from testbed.fake_api import FakeApi, write_kubeconfig


@pytest.fixture
def api(tmp_path):
    with FakeApi() as server:
        server.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", test=server.url)
        yield server
