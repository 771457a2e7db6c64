"""Seeded, simulated fleets with known causes, for the demo, the tests and the benchmarks.

A story is a function that acts out one thing that can happen in a cluster, such as a stockout. A scene gives
a story its own node pools and random numbers in one cluster. An episode is one run of a story at a set time.
The truth is the simulator's record of what really happened, against which tests check the diagnoses.
"""

from whypending.simulate.fleet import PROVIDERS, Cluster, CoverageGap, Episode, Fleet, clusters
from whypending.simulate.presets import UNREPAIRED, busy_fleet, demo_fleet, storm, story_fleet
from whypending.simulate.simulation import Simulation
from whypending.simulate.stories import STORIES, Story
from whypending.simulate.truth import Truth
from whypending.simulate.world.cluster import WatchEvent
from whypending.simulate.world.templates import TEAM_LABEL

__all__ = [
    "PROVIDERS",
    "STORIES",
    "TEAM_LABEL",
    "UNREPAIRED",
    "Cluster",
    "CoverageGap",
    "Episode",
    "Fleet",
    "Simulation",
    "Story",
    "Truth",
    "WatchEvent",
    "busy_fleet",
    "clusters",
    "demo_fleet",
    "storm",
    "story_fleet",
]
