import pytest


@pytest.fixture
def namespace(control_plane):
    return control_plane.create_namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
