import pytest

from tests.cli.conftest import cli  # noqa: F401
from whypending.fleet import publishing, staging
from whypending.fleet.relations import RELATIONS


@pytest.fixture
def few_relations(monkeypatch):
    """Each table takes a tenth of a second to publish, and most tests are about none in particular."""
    few = [relation for relation in RELATIONS if relation.name in ("pod_waits", "failure_classes")]
    for module in (publishing, staging):
        monkeypatch.setattr(module, "RELATIONS", few)
