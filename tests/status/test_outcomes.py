"""A workload with no open finding is not always well."""

import pytest

from tests.check.support import fleet, source_of
from tests.engine.timelines import condition, minute
from tests.status.support import run, wait
from whypending.explain import Query
from whypending.status.text import screen

LIMIT = condition("Failed", "True", "BackoffLimitExceeded", 3, "Job has reached the specified backoff limit")
RECLAIMED = {"reason": "Terminated", "message": "Pod was terminated in response to imminent node shutdown."}


@pytest.fixture(scope="module")
def source():
    line = fleet(watched=True)
    for name, verdict in (
        ("failed", LIMIT),
        ("done", condition("Complete", "True", "", 3)),
        ("retrying", ""),
    ):
        line.object("Job", name, namespace="ml", pods=1, conditions=verdict)
        run(line, name, line.a1 if name == "done" else line.t1, 1, fails=name != "done")
    line.object("Deployment", "short", namespace="ml", desired=2, ready=0)
    ending = {"ready": False, "phase": "Failed", "finished_at": minute(4)}
    line.change(line.running("bare", line.a1), 4, **ending)
    for name in ("stuck", "back"):
        line.object("Job", name, namespace="ml", pods=1)
        pod = line.bind(line.pod(f"{name}-old", 0, None, owner_kind="Job", owner_name=name), line.a1, 0)
        line.change(pod, 4, **ending, **RECLAIMED)
    wait(line, "stuck", 5, "absent")
    line.bind(line.pod("back-new", 5, None, owner_kind="Job", owner_name="back"), line.a1, 5)
    return source_of(line, kinds=("Pod", "Node", "Event", "Job", "Deployment"))


@pytest.mark.parametrize(
    ("name", "headline", "is_clear"),
    [
        ("failed", "It has failed.", False),
        ("retrying", "It has failed.", False),
        ("bare", "It has failed.", False),
        ("short", "It lacks ready pods", False),
        ("done", "It has finished.", True),
        ("back", "Nothing holds it up.", True),
    ],
)
def test_the_headline_follows_the_latest_outcome(source, name, headline, is_clear):
    status = source.status(Query(target=f"ml/{name}"))
    assert screen(status).startswith(headline)
    assert status.is_clear == is_clear


def test_work_that_is_still_down_has_not_recovered(source):
    assert [work.name for each in source.status(Query()).recovered for work in each.work] == ["back"]
