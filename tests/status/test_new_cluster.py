"""A running writer can commit between any two of a command's queries."""

from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline
from whypending.present.clusters import Fleet
from whypending.sql.client import freshness, reader_on


def test_a_cluster_that_appears_meanwhile_is_left_for_the_next_look(monkeypatch):
    read_ages = freshness.of_clusters
    with loaded(Timeline("old", watched=True).until(1).records) as analyzer:

        def after_a_commit(*arguments):
            analyzer.apply(Timeline("new", watched=True).until(1).records)
            return read_ages(*arguments)

        monkeypatch.setattr(freshness, "of_clusters", after_a_commit)
        looks = [Fleet(reader_on(analyzer.connection), SETTINGS, None, is_a_store=True) for _ in range(2)]
    assert [sorted(look.clusters) for look in looks] == [["old"], ["new", "old"]]
