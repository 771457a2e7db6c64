"""Decides which stories play in a cluster, on which pools and when."""

import math
from collections import Counter

from whypending.model.errors import ConfigError
from whypending.simulate.fleet import Cluster, Episode, Fleet
from whypending.simulate.stories import STORIES, Story
from whypending.simulate.truth import Truth
from whypending.simulate.world.autoscaling import set_state, wind_down
from whypending.simulate.world.cluster import Scene, World
from whypending.simulate.world.demand import arrivals
from whypending.simulate.world.pools import pool_of, pools_in, standing_nodes
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.templates import NAMESPACES
from whypending.simulate.world.times import MINUTE, Steps

# The pause between runs of a story. It is longer than the gap that ends an incident, so two runs are never
# merged.
_QUIET = 45 * MINUTE
# A frequent story runs in parallel on several sets of pools: one set for each run expected in this many
# hours.
_HOURS_A_RUN = 4
_EMPTY_CLUSTER = "empty_cluster"


def find_story(name: str) -> Story:
    if name not in STORIES:
        raise ConfigError(f"There is no story {name!r}. Choose from {', '.join(sorted(STORIES))}.")
    return STORIES[name]


def check(fleet: Fleet) -> None:
    for name in fleet.stories or ():
        if find_story(name).sort == "scripted":
            raise ConfigError(f"The story {name!r} does not recur. Give it as an episode.")
    providers = {cluster.name: cluster.provider for cluster in fleet.clusters}
    crowd = Counter(episode.cluster for episode in fleet.episodes)
    for episode in fleet.episodes:
        story = find_story(episode.story)
        if providers[episode.cluster] not in story.providers:
            raise ConfigError(f"The story {story.name!r} plays only on {', '.join(story.providers)}.")
        alone = fleet.stories == () and not fleet.excluded_pods and crowd[episode.cluster] == 1
        if story.name == _EMPTY_CLUSTER and not alone:
            raise ConfigError(f"The story {story.name!r} needs a cluster in which nothing else plays.")


def build_world(fleet: Fleet, cluster: Cluster, truth: Truth | None = None) -> World:
    world = World(fleet, cluster, truth)
    episodes = [episode for episode in fleet.episodes if episode.cluster == cluster.name]
    _furnish(Scene(world, "cluster", "system"), all(episode.story != _EMPTY_CLUSTER for episode in episodes))
    for story in STORIES.values():
        if cluster.provider in story.providers and _is_chosen(fleet, story):
            _cast(world, story)
    seen: Counter[str] = Counter()
    for episode in episodes:
        seen[episode.story] += 1
        story = STORIES[episode.story]
        scene = Scene(world, story.name, f"{story.tag}0{seen[story.name]}", episode)
        world.spawn(_play(story, scene), _start_of(episode, scene))
    return world


def _start_of(episode: Episode, scene: Scene) -> float:
    # A random fraction of a second, so that episodes set for the same time do not act at the same instants.
    return episode.at.total_seconds() + scene.random.random()


def _is_chosen(fleet: Fleet, story: Story) -> bool:
    if story.sort == "excluded" and fleet.excluded_pods:
        return True
    if fleet.stories is None:
        return story.sort in ("standing", "healthy", "fault")
    return story.name in fleet.stories


def _furnish(scene: Scene, with_nodes: bool) -> None:
    """What a cluster has before any story: namespaces, storage classes and a system pool."""
    for name in ("kube-system", *sorted(set(NAMESPACES.values()))):
        Resource(scene, "Namespace", name).put(status={"phase": "Active"})
    for name in scene.cloud.storage_classes:
        Resource(scene, "StorageClass", name).put(provisioner=scene.cloud.storage_driver)
    if with_nodes:
        pool = pool_of(scene, "cpu")
        standing_nodes(pool, 3)
        set_state(pool, "NoActivity")


def _cast(world: World, story: Story) -> None:
    if story.sort in ("standing", "excluded"):
        world.spawn(story.play(Scene(world, story.name, story.tag)))
        return
    if story.sort == "healthy":
        per_hour, spread = world.fleet.pods_per_hour * story.weight, 0.2
    else:
        # Divide by the weight of all fault stories, even unchosen ones, so that choosing another does not
        # change this one's rate.
        faults = [other for other in STORIES.values() if other.sort == "fault"]
        total = sum(other.weight for other in faults if world.cloud.name in other.providers)
        per_hour, spread = world.fleet.fault_rate / 24 * story.weight / total, 0.8
    lanes = math.ceil(per_hour * _HOURS_A_RUN)
    for lane in range(lanes):
        scene = Scene(world, story.name, f"{story.tag}{lane + 1}" if lane else story.tag)
        world.spawn(_recur(story, scene, per_hour / lanes, spread))


def _recur(story: Story, scene: Scene, per_hour: float, spread: float) -> Steps:
    for at in arrivals(scene, per_hour, spread):
        yield at - scene.now
        yield from _play(story, scene)
        yield _QUIET


def _play(story: Story, scene: Scene) -> Steps:
    scene.runs += 1
    yield from story.play(scene)
    if story.sort not in ("standing", "excluded"):
        for pool in list(pools_in(scene).values()):
            yield from wind_down(pool)
