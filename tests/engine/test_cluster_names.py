"""Two clusters under one name, one cluster under two, and mending either."""

import pytest

from testbed.tables import contents, differences, rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline
from whypending.admin import chores
from whypending.model.errors import InputError
from whypending.model.records import Heartbeat
from whypending.writer.analyzer import Analyzer

WAITS = "SELECT cluster, pod, outcome FROM pod_waits ORDER BY ALL"


@pytest.fixture
def analyzer():
    with Analyzer.open(SETTINGS) as opened:
        yield opened


def watched(name, uid, pod, since, *, by_release_1=False):
    """A watcher starts, lists its one pod, and beats for five minutes."""
    timeline = Timeline(name, watched=True)
    listed = timeline.pod(pod)
    listed.seen_at = timeline.until(since, since=since).records[-1].ended_at
    timeline.listing("Pod", since, listed)
    for record in timeline.until(since + 5, since=since).records:
        record.cluster_uid = uid if isinstance(record, Heartbeat) or not by_release_1 else None
    return timeline.records


def chore(analyzer, name, /, **arguments):
    chores.CHORES[name](analyzer, arguments)
    analyzer.catch_up()


def test_two_clusters_under_one_name_are_kept_apart_until_one_gets_its_own(analyzer):
    analyzer.apply(watched("prod", "aaaaaaaa-1", "first", 0))
    analyzer.apply(watched("prod", "bbbbbbbb-2", "second", 5))
    assert rows(analyzer, WAITS) == [("prod", "first", "pending"), ("prod~bbbbbbbb", "second", "pending")]
    assert analyzer.identities.clashes({"prod~bbbbbbbb": "bbbbbbbb-2"}) == {"prod~bbbbbbbb": "prod"}

    analyzer.apply(watched("staging", "bbbbbbbb-2", "second", 10))
    analyzer.catch_up()
    assert rows(analyzer, WAITS) == [("prod", "first", "pending"), ("staging", "second", "pending")]


def test_lists_that_do_not_say_which_of_two_clusters_they_are_from_end_no_pod(analyzer):
    for uid, pod, since in (("a", "first", 0), ("b", "second", 5), ("a", "first", 10)):
        analyzer.apply(watched("prod", uid, pod, since, by_release_1=True))
    assert rows(analyzer, "SELECT DISTINCT outcome FROM pod_waits") == [("pending",)]


@pytest.mark.parametrize("by_release_1", [False, True])
def test_one_cluster_under_a_second_name_counts_once(analyzer, caplog, by_release_1):
    for name, since in (("context", 0), ("prod", 5)):
        analyzer.apply(watched(name, "a", "pod", since, by_release_1=by_release_1))
    assert rows(analyzer, WAITS) == [("context", "pod", "pending")]
    assert "clusters rename" in caplog.text


def story(name):
    timeline = Timeline(name, watched=True)
    done = timeline.running("done", timeline.gpu_node())
    timeline.change(done, 10, deleted=True)
    timeline.trigger(timeline.pod("stuck", 900), 900.5)
    timeline.pod("hungry", 900, verdict="0/1 nodes are available: 1 Insufficient cpu.")
    return timeline.until(960).records


def test_a_renamed_cluster_is_as_if_it_had_always_had_that_name():
    with loaded(story("prdo") + story("other")) as renamed, loaded(story("prod") + story("other")) as right:
        chore(renamed, "rename", old="prdo", new="prod")
        assert differences(contents(renamed), contents(right)) == {}
        renamed.apply(story("prod"))
        renamed.catch_up()
        assert differences(contents(renamed), contents(right)) == {}


def test_two_names_of_one_cluster_are_joined_and_two_clusters_are_not():
    with loaded(story("context") + story("prod")[1:]) as analyzer, loaded(story("prod")) as right:
        with pytest.raises(InputError, match="nothing shows that it is the same"):
            chore(analyzer, "rename", old="context", new="prod")
        # As release 1 left a cluster that was watched under two names.
        analyzer.connection.execute("UPDATE work.clusters SET cluster_uid = 'a'")
        chore(analyzer, "rename", old="context", new="prod")
        assert differences(contents(analyzer), contents(right)) == {}


def test_a_removed_cluster_leaves_no_row_and_takes_no_other_with_it():
    with loaded(story("prod") + story("prod/2")) as analyzer, loaded(story("prod/2")) as right:
        chore(analyzer, "remove", name="prod")
        tables = [
            name
            for (name,) in rows(
                right,
                "SELECT schema_name || '.' || table_name FROM duckdb_columns() "
                "WHERE column_name = 'cluster' AND schema_name IN ('hot', 'history', 'work')",
            )
        ]
        assert differences(contents(analyzer, tables), contents(right, tables)) == {}
        with pytest.raises(InputError, match=r"No cluster prod is on record\. There are: prod/2"):
            chore(analyzer, "remove", name="prod")
