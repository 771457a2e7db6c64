"""Every query goes through the endpoint and gives what its panel can draw."""

import re
from datetime import timedelta

import pytest

from tests.fleets import DEMO_END
from whypending.dashboards.documents import UIDS, load_dashboards
from whypending.dashboards.queries import annotation_queries, panel_queries, variable_queries

RANGE = (DEMO_END - timedelta(days=30), DEMO_END)
# Text from a cluster, and from whoever types in the box.
AWKWARD = 'o\'brien "x" \\ é; --'
VARIABLES = {each["uid"]: {one["name"] for one in each["templating"]["list"]} for each in load_dashboards()}
each_dashboard = pytest.mark.parametrize("uid", UIDS)


def queries_of(uid, **choices):
    queries = [query for query in panel_queries(*RANGE, choices) if query.dashboard == uid]
    assert queries
    return queries


def check_shape(query, frame):
    panel = query.source
    assert None not in frame.kinds, query.title
    assert len(set(frame.columns)) == len(frame.columns), query.title
    if panel["type"] == "timeseries":
        assert panel["targets"][0]["format"] == "time_series"
        assert (frame.columns, frame.kinds) == (["time", "metric", "value"], ["time", "text", "number"])
        times, names = (sorted({row[column] for row in frame.rows}) for column in (0, 1))
        # A missing row would let Grafana draw a line across a gap.
        assert [row[:2] for row in frame.rows] == [(time, name) for time in times for name in names]
    elif panel["type"] == "stat":
        assert frame.kinds in (["number"], ["text", "number"]), query.title
        assert len(frame.rows) <= 1
    elif panel["type"] == "barchart":
        assert (frame.kinds[0], set(frame.kinds[1:])) == ("text", {"number"}), query.title
        assert len({row[0] for row in frame.rows} - {None}) == len(frame.rows), query.title
    else:
        check_columns(query, frame)


def check_columns(query, frame):
    overrides = query.source["fieldConfig"]["overrides"]
    assert {each["matcher"]["options"] for each in overrides} == set(frame.columns), query.title
    for override in overrides:
        has_unit = any(each["id"] == "unit" for each in override["properties"])
        assert has_unit == (frame.kinds[frame.columns.index(override["matcher"]["options"])] != "text")
        for link in (
            link for each in override["properties"] if each["id"] == "links" for link in each["value"]
        ):
            target = re.match(r"/d/([\w-]+)\?\$\{__url_time_range}&", link["url"])[1]
            given = dict(re.findall(r"var-(\w+)=\$\{__data\.fields\.(\w+):percentencode}", link["url"]))
            assert set(given) <= VARIABLES[target]
            assert given and set(given.values()) <= set(frame.columns), query.title


@each_dashboard
def test_each_panel_has_something_to_show_for_the_demo_fleet(demo, demo_truth, uid):
    troubled = {pod.workload for pod in demo_truth.pods.values() if pod.root_cause}
    job = [job.name for job in demo_truth.jobs if job.name in troubled][-1]
    for query in queries_of(uid, name=job):
        frame = demo.query(query.sql)
        check_shape(query, frame)
        # The demo has no prices.
        if query.title == "Cost of idle GPUs":
            continue
        assert any(row[-1] is not None for row in frame.rows) or query.source["type"] == "table", query.title
        assert frame.rows, query.title


@each_dashboard
def test_an_empty_store_shows_no_data_and_never_a_zero(empty, uid):
    for query in queries_of(uid):
        frame = empty.query(query.sql)
        check_shape(query, frame)
        assert frame.rows in ([], [(None,)]), query.title


@each_dashboard
def test_whatever_is_chosen_stays_text(empty, uid):
    lists = dict.fromkeys(("provider", "cluster", "team", "namespace"), (AWKWARD, "other"))
    for query in queries_of(uid, **lists, name=AWKWARD, gpu_only="yes", percentile="p99", by="pool"):
        check_shape(query, empty.query(query.sql))


def test_variables_offer_what_the_fleet_has(demo, empty, demo_truth):
    def options(store, **choices):
        # Grafana would reset a team that had no wait in this hour to All.
        last_hour = variable_queries(DEMO_END - timedelta(hours=1), DEMO_END, choices)
        queries = {query.title: query.sql for query in last_hour}
        return {name: [value for (value,) in store.query(sql).rows] for name, sql in queries.items()}

    pods = [pod for pod in demo_truth.pods.values() if pod.counts]
    offered = options(demo)
    assert offered["provider"] == ["aks", "coreweave", "eks", "gke"]
    assert set(offered["team"]) >= {pod.team for pod in pods}
    narrowed = options(demo, provider=["eks"], team=["robotics"])
    assert narrowed["cluster"] == ["eks-inference"]
    assert narrowed["team"] == offered["team"]
    assert narrowed["namespace"] == sorted({pod.namespace for pod in pods if pod.team == "robotics"})
    assert options(empty) == {"provider": [], "cluster": [], "team": [], "namespace": []}


def test_annotations_mark_incidents_and_changes(demo, empty):
    queries = {query.title: query.sql for query in annotation_queries(*RANGE)}
    for title, words in {"Incidents": "cloud_stockout in gke-research", "Changes": "node_image: "}.items():
        frame = demo.query(queries[title])
        assert (frame.columns, frame.kinds) == (["time", "text"], ["time", "text"])
        assert any(words in text for _, text in frame.rows)
        assert empty.query(queries[title]).rows == []


def test_no_dashboard_has_variable_queries_of_its_own():
    assert len({query.sql for query in variable_queries(*RANGE)}) == 4
