"""Small states of clusters in which the obvious answer or the usual advice is wrong.

Some are made up, and some were taken from a real control plane. Their answers are model-labelled.
"""

import json
from datetime import datetime

import pytest

from tests.explain.support import CASES, advice, analyse, findings_in, renamed
from whypending.ingest.readers import read_text

pytestmark = pytest.mark.xdist_group("situations")

FOLDER = CASES / "situations"
TRUTHS = {it["file"]: it for it in map(json.loads, (FOLDER / "truth.jsonl").read_text().splitlines())}
HEALTHY = [name for name, truth in TRUTHS.items() if truth["root_cause"] is None]


@pytest.fixture(scope="module")
def reader():
    return analyse(
        renamed(read_text((FOLDER / name).read_text(), now=datetime.fromisoformat(truth["now"])), name)
        for name, truth in TRUTHS.items()
    )


@pytest.mark.parametrize("name", [name for name in TRUTHS if name not in HEALTHY])
def test_the_finding_has_the_cause_and_advice_that_can_work(reader, name):
    truth = TRUTHS[name]
    finding, *_ = findings_in(reader, cluster=name, target=truth["subject"])
    assert finding.root_cause in (truth["root_cause"], *truth.get("acceptable", ()))
    assert finding.state == truth.get("state", "open")
    assert [text for text in truth.get("must_mention", ()) if text not in advice(finding)] == []
    assert [text for text in truth.get("fix_must_not_mention", ()) if text in finding.fix] == []


@pytest.mark.parametrize("name", [name for name, truth in TRUTHS.items() if "owner" in truth])
def test_the_finding_has_the_true_owner(reader, name):
    finding, *_ = findings_in(reader, cluster=name, target=TRUTHS[name]["subject"])
    assert finding.owner == TRUTHS[name]["owner"]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_cluster_has_no_finding(reader, name):
    assert findings_in(reader, cluster=name) == []
