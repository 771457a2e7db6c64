"""Stores filled from simulated fleets."""

from collections import Counter
from datetime import timedelta
from functools import cache

from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import STORIES, TEAM_LABEL, Episode, Fleet, Simulation, clusters
from whypending.writer.analyzer import Analyzer

SETTINGS = Settings(db=":memory:", analysis=AnalysisSettings(team_label=TEAM_LABEL))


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


def pieces(records, count):
    size = -(-len(records) // count)
    return [records[start : start + size] for start in range(0, len(records), size)]
