"""Seeded, simulated fleets with known causes, for the demo, the tests and the benchmarks."""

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
