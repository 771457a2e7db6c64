"""A class from a rules file behaves in the views as the built-in ones of its category do."""

import gzip

import duckdb
import pytest
from msgspec.structs import replace

from testbed.tables import rows
from tests.engine.stores import loaded
from tests.figures.records import event, later, node, owned_by, pod, running, thing, watched
from tests.figures.test_stored_incidents import check, stored
from tests.release.formats import FOLDER
from whypending import api
from whypending.model.settings import AnalysisSettings, Settings
from whypending.writer.analyzer import Analyzer

RULES = """
[classes.no_licence]
category = "{category}"
owner = "{owner}"
description = "The licence server has no free seat"
patterns = [{{ message = 'licence checkout failed' }}]
"""
INCIDENTS = "SELECT cluster, root_cause, owner FROM incidents ORDER BY ALL"


def settings(folder, name="a", category="runtime", owner="platform"):
    (rules := folder / "rules.toml").write_text(RULES.format(category=category, owner=owner))
    return Settings(db=str(folder / f"{name}.duckdb"), analysis=AnalysisSettings(rules=str(rules)))


def a_job_that_fails_once(cluster="a"):
    job = thing(cluster, "Job", "train")
    started = running(pod(cluster, "train-0", 1, gpus=8, **owned_by(job)), 2, "gpu-1")
    failure = replace(event(started, "Pod", 10, "Error", "licence checkout failed"), warning=True)
    gone = later(started, 11, deleted=True)
    return [node(cluster, "gpu-1", "h100"), job, started, failure, gone, *watched(cluster, 600)]


@pytest.mark.parametrize(
    ("category", "interruptions", "is_incident"),
    [("runtime", ["own_failure"], True), ("disruption", ["node_failure"], True), ("network", [], False)],
)
def test_its_category_decides_what_a_brief_failure_is(tmp_path, category, interruptions, is_incident):
    with loaded(a_job_that_fails_once(), settings(tmp_path, category=category)) as analyzer:
        assert rows(analyzer, "SELECT failure_class FROM failures") == [("no_licence",)]
        assert rows(analyzer, "SELECT interruption, failure_class FROM batch_interruptions") == [
            (name, "no_licence") for name in interruptions
        ]
        assert rows(analyzer, INCIDENTS) == [("a", "no_licence", "platform")] * is_incident
        assert rows(analyzer, "SELECT is_fault FROM failure_classes WHERE failure_class = 'no_licence'") == [
            (True,)
        ]


def test_stored_incidents_follow_a_change_of_the_rules_at_once(tmp_path):
    with loaded(a_job_that_fails_once(), settings(tmp_path)) as analyzer:
        assert stored(analyzer) == 1
    with Analyzer.open(settings(tmp_path, owner="provider")) as analyzer:
        assert rows(analyzer, INCIDENTS) == [("a", "no_licence", "provider")]
        analyzer.catch_up()
        assert stored(analyzer) == 1
    with Analyzer.open(settings(tmp_path, category="network")) as analyzer:
        assert rows(analyzer, INCIDENTS) == []


def test_merged_shards_follow_the_rules_of_the_first(tmp_path):
    for name, owner in (("a", "platform"), ("b", "provider")):
        with loaded(a_job_that_fails_once(name), own := settings(tmp_path, name, owner=owner)) as analyzer:
            assert stored(analyzer) == 1
        api.export(tmp_path / name, settings=own)
    fleet = Settings(db=str(tmp_path / "fleet.duckdb"))
    api.merge([tmp_path / "a", tmp_path / "b"], settings=fleet)
    assert api.sql(INCIDENTS, settings=fleet).rows == [(name, "no_licence", "platform") for name in "ab"]
    assert api.sql("SELECT count(incident_id) FROM work.bursts", settings=fleet).rows == [(2,)]


def test_a_pruned_store_of_release_1_gets_traits_and_stored_incidents(tmp_path):
    old = Settings(db=str(path := tmp_path / "old.duckdb"))
    path.write_bytes(gzip.decompress((FOLDER / "v1-pruned" / "store.duckdb.gz").read_bytes()))
    with duckdb.connect(path) as connection:
        connection.execute(
            "INSERT INTO work.failure_classes VALUES ('no_licence', 'runtime', 'platform', '', '')"
        )
    traits = """SELECT failure_class, is_fault, interruption FROM failure_classes
                WHERE failure_class = 'no_licence' OR NOT is_fault ORDER BY 1"""
    wanted = [
        ("no_licence", True, "own_failure"),
        ("queue_quota_wait", False, None),
        ("waiting_for_node", False, None),
    ]
    assert api.sql(traits, settings=old).rows == wanted
    with Analyzer.open(old) as analyzer:
        analyzer.catch_up()
        # A writer adds the classes that release 1.0.0 lacked.
        added = [
            (name, False, None) for name in ("image_pull_slow", "init_container_running", "queue_blocked")
        ]
        assert rows(analyzer, traits) == sorted([*wanted, *added])
        assert stored(analyzer)
        check(analyzer)
