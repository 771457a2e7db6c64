"""The list of stories. A story is one function that plays one thing that happens to a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from whypending.simulate.fleet import PROVIDERS
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.times import Steps

Play = Callable[[Scene], Steps]
# `healthy` and `fault` stories recur; `standing` and `excluded` ones run for the fleet's whole
# length; `scripted` ones happen only as an `Episode`.
Sort = Literal["healthy", "fault", "standing", "excluded", "scripted"]


@dataclass(frozen=True)
class Story:
    name: str
    description: str
    play: Play
    # A word that makes the story's pool names unique. It must give no hint of the cause.
    tag: str
    sort: Sort
    providers: tuple[str, ...]
    # For a healthy story, its runs as a fraction of `pods_per_hour`. For a fault, its relative share of
    # `fault_rate`.
    weight: float


STORIES: dict[str, Story] = {}


def story(
    tag: str, *, on: tuple[str, ...] = PROVIDERS, weight: float = 1, sort: Sort = "fault"
) -> Callable[[Play], Play]:
    def register(play: Play) -> Play:
        if any(other.tag == tag for other in STORIES.values()):
            raise ValueError(f"two stories would share the pools tagged {tag!r}")
        STORIES[play.__name__] = Story(play.__name__, play.__doc__ or "", play, tag, sort, on, weight)
        return play

    return register
