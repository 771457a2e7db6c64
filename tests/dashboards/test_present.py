"""Fleet gives no all-clear that is not earned, and shows clusters by the names that people use."""

from datetime import timedelta

import pytest

from tests.check.support import fleet
from tests.dashboards.support import sql_of
from tests.engine.timelines import minute
from tests.status.support import TAINTED, stored
from whypending.dashboards.queries import annotation_queries

ARN = "arn:aws:eks:us-east-1:{}:cluster/{}"
NAMES = [ARN.format(1, "main"), ARN.format(2, "main"), ARN.format(1, "train"), "gke_acme_us-east1_serve"]


def shown(source, title, at=60, **choices):
    return source.reader.query(sql_of(title, minute(at), **choices)).dicts()


def test_zero_is_shown_only_while_the_data_is_fresh():
    source = stored(fleet(watched=True))
    assert (shown(source, "Broken"), shown(source, "Problems now")) == ([{"total": 0}], [])
    assert shown(source, "Broken", at=63) == shown(source, "Waiting", at=63) == [{"total": None}]
    assert [(row["state"], row["for"]) for row in shown(source, "Problems now", at=63)] == [("no data", 180)]


def test_data_that_is_dated_in_the_future_earns_no_zero():
    source = stored(fleet(watched=True))
    assert shown(source, "Broken", at=55) == [{"total": 0}]
    assert shown(source, "Broken", at=-5) == [{"total": None}]
    assert shown(source, "Oldest data", at=-5) == [{"age": None}]
    assert [row["cause"] for row in shown(source, "Problems now", at=-5)] == ["clock in the future"]


def test_without_nodes_nothing_is_known_of_what_is_broken():
    source = stored(fleet(watched=True), kinds=("Pod", "Event"))
    assert (shown(source, "Broken"), shown(source, "Waiting")) == ([{"total": None}], [{"total": 0}])
    assert [row["cause"] for row in shown(source, "Problems now")] == ["no nodes on record"]


@pytest.fixture(scope="module")
def tainted():
    lines = [fleet(name, watched=True) for name in NAMES]
    for line in lines:
        line.change(line.a1, 20, taints=TAINTED.replace("true", "<b>&"))
    return stored(*lines)


def test_a_cluster_goes_by_its_short_name_unless_another_shares_it(tainted):
    rows = shown(tainted, "Problems now", team=["a team with no pods"])
    assert {row["full_cluster"]: row["cluster"] for row in rows} == dict(
        zip(NAMES, [*NAMES[:2], "train", "serve"], strict=True)
    )


def test_text_from_a_cluster_is_not_html_in_an_annotation(tainted):
    queries = annotation_queries(minute(60) - timedelta(hours=1), minute(60))
    rows = tainted.reader.query(next(each.sql for each in queries if each.title == "Changes")).rows
    assert [text.count("&lt;b>&amp;") for _, text in rows] == [1] * len(NAMES)
