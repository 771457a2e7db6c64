"""Everything that can happen in a simulated cluster. Importing a module registers its stories."""

from whypending.simulate.stories import (
    admission,
    capacity,
    disruption,
    excluded,
    healthy,
    joining,
    placement,
    queues,
    refusals,
    runtime,
    startup,
    storage,
)
from whypending.simulate.stories.registry import STORIES, Story

__all__ = [
    "STORIES",
    "Story",
    "admission",
    "capacity",
    "disruption",
    "excluded",
    "healthy",
    "joining",
    "placement",
    "queues",
    "refusals",
    "runtime",
    "startup",
    "storage",
]
