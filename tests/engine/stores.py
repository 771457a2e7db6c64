"""Stores filled from simulated fleets, and their contents in a form that can be compared."""

from collections import Counter
from datetime import timedelta
from functools import cache

from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import STORIES, TEAM_LABEL, Episode, Fleet, Simulation, clusters
from whypending.writer.analyzer import Analyzer

SETTINGS = Settings(db=":memory:", analysis=AnalysisSettings(team_label=TEAM_LABEL))
PUBLIC = (
    *(
        "pod_waits",
        "time_to_schedule",
        "wait_segments",
        "workload_waits",
        "scale_ups",
        "scale_up_pods",
        "nodes",
    ),
    *("gpu_capacity", "failures", "incidents", "findings", "events", "autoscaler_status", "coverage"),
)


@cache
def simulated(fleet):
    """The fleet's records, in the order in which watchers would send them, and its truth."""
    simulation = Simulation(fleet)
    return [record for chunk in simulation.records() for record in chunk], simulation.truth


def fleet_of(stories, *, seed=0, apart=timedelta(hours=9), tail=timedelta(hours=9), **options):
    """Each story once on each provider that it suits, one after another."""
    named, starts, episodes = clusters(4), Counter(), []
    for story in stories:
        for cluster in named:
            if cluster.provider in STORIES[story].providers:
                episodes.append(Episode(story, cluster.name, timedelta(minutes=5) + apart * starts[cluster]))
                starts[cluster] += 1
    duration = apart * (max(starts.values()) - 1) + tail
    return Fleet(
        seed=seed, clusters=named, duration=duration, stories=(), episodes=tuple(episodes), **options
    )


def loaded(records, settings=SETTINGS):
    analyzer = Analyzer.open(settings)
    analyzer.load([records])
    return analyzer


def rows(analyzer, sql, *parameters):
    return analyzer.connection.execute(sql, parameters).fetchall()


def contents(analyzer, tables=PUBLIC):
    def comparable(value):
        return (
            round(value, 4)
            if isinstance(value, float)
            else tuple(value)
            if isinstance(value, list)
            else value
        )

    return {
        table: Counter(tuple(map(comparable, row)) for row in rows(analyzer, f"FROM {table}"))
        for table in tables
    }


def differences(got, wanted):
    """A few of the rows that only one side has, by table."""
    return {
        table: {
            "extra": sorted(got[table] - wanted[table], key=str)[:2],
            "missing": sorted(wanted[table] - got[table], key=str)[:2],
        }
        for table in wanted
        if got[table] != wanted[table]
    }


def pieces(records, count):
    size = -(-len(records) // count)
    return [records[start : start + size] for start in range(0, len(records), size)]
