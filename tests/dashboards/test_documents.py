"""The generated JSON, without a store."""

import re
from datetime import timedelta
from importlib import resources

import pytest

from tests.fleets import DEMO_END
from whypending.dashboards.building import build
from whypending.dashboards.documents import UIDS, load_dashboards
from whypending.dashboards.queries import expand_macros, panel_queries

SHARED = ["datasource", "provider", "cluster", "team", "namespace", "gpu_only"]
each_dashboard = pytest.mark.parametrize("dashboard", load_dashboards(), ids=UIDS)


def test_the_committed_json_is_what_the_code_builds():
    folder = resources.files("whypending.dashboards") / "generated"
    committed = {file.name: file.read_text("utf-8") for file in folder.iterdir()}
    assert committed == build(), "Run: python -m whypending.dashboards.building"


@each_dashboard
def test_dashboards_share_their_variables_and_link_to_each_other(dashboard):
    assert [variable["name"] for variable in dashboard["templating"]["list"]][:6] == SHARED
    [link] = dashboard["links"]
    assert (link["tags"], link["keepTime"], link["includeVars"]) == (dashboard["tags"], True, True)


@each_dashboard
def test_each_panel_is_described_and_has_a_place_of_its_own(dashboard):
    cells = []
    for panel in dashboard["panels"]:
        assert panel["description"].strip(". ") not in ("", panel["title"]), panel["title"]
        # With a unit for every column, Grafana would show team `0042` as 42.
        assert ("unit" in panel["fieldConfig"]["defaults"]) == (panel["type"] != "table"), panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}"
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        cells += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
    assert sorted(cells) == [(column, row) for column in range(24) for row in range(len(cells) // 24)]
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])


@each_dashboard
def test_only_public_relations_are_read_and_wait_percentiles_have_one_source(dashboard):
    for panel in dashboard["panels"]:
        sql = panel["targets"][0]["rawSql"]
        assert not re.search(r"\b(work|hot|history|facts)\.", sql), panel["title"]
        assert "quantile_disc(wait_seconds" not in sql or "FROM time_to_schedule" in sql, panel["title"]


def test_what_links_of_the_first_release_name_is_still_there():
    variables = {each["uid"]: {it["name"] for it in each["templating"]["list"]} for each in load_dashboards()}
    own = {"fleet": [], "time-to-schedule": ["percentile"], "failure-classes": [], "autoscaling": []}
    for uid, names in (own | {"workload": ["name"]}).items():
        assert variables[f"whypending-{uid}"] >= {*SHARED, *names}


def test_macros_expand_as_grafana_expands_them():
    sql = "$__timeFilter(at) AND $__timeTo() > $__timeFrom() AND $__interval_ms"
    first, last = "'2026-12-23T14:00:00Z'", "'2026-12-23T15:00:00Z'"
    assert (
        expand_macros(sql, DEMO_END - timedelta(hours=1), DEMO_END, 300)
        == f"at BETWEEN {first} AND {last} AND {last} > {first} AND 300000"
    )


def test_nothing_is_left_unexpanded():
    queries = list(panel_queries(DEMO_END - timedelta(days=1), DEMO_END))
    assert {query.dashboard for query in queries} == set(UIDS)
    for query in queries:
        assert not re.search(r"\$[\w{]", query.sql), query.title
