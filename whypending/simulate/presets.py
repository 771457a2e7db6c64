"""Ready-made fleets for the demo, the tests and the benchmarks."""

from datetime import datetime, timedelta

from whypending.simulate.casting import find_story
from whypending.simulate.fleet import Episode, Fleet, clusters

# Longer than any fleet.
UNREPAIRED = timedelta(days=36_500)
# Watch events per healthy pod, averaged over a week of the busy fleet.
_OBJECTS_A_POD = 17


def story_fleet(story: str, provider: str | None = None, *, seed: int = 0, unrepaired: bool = False) -> Fleet:
    """One story, once, in one small cluster. With `unrepaired`, a fault that can last is open at the end."""
    (cluster,) = clusters(1, (provider or find_story(story).providers[0],))
    episode = Episode(story, cluster.name, lasts=UNREPAIRED if unrepaired else None)
    duration = timedelta(hours=2 if unrepaired else 9)
    return Fleet(seed=seed, clusters=(cluster,), duration=duration, stories=(), episodes=(episode,))


def demo_fleet(end: datetime, *, seed: int = 7) -> Fleet:
    """Nine weeks of four mostly healthy clusters, with a few outages, and problems still open at `end`."""
    duration = timedelta(weeks=9)
    gke, aks, eks, coreweave = named = clusters(4)

    def outage(story: str, cluster: str, days_ago: float, hours: float, pods: int) -> Episode:
        return Episode(story, cluster, duration - timedelta(days=days_ago), timedelta(hours=hours), pods)

    def still_open(story: str, cluster: str, minutes_ago: int, pods: int | None = None) -> Episode:
        return Episode(story, cluster, duration - timedelta(minutes=minutes_ago), UNREPAIRED, pods)

    episodes = (
        outage("quota_exceeded", aks.name, 47.2, 5, 6),
        outage("stockout", coreweave.name, 33.4, 6, 8),
        outage("ready_without_gpus", aks.name, 20.3, 7, 4),
        # A week apart, so that the last full week has one of each, whatever day it is.
        outage("compact_placement_stockout", gke.name, 12.3, 3, 8),
        outage("compact_placement_stockout", gke.name, 5.3, 4, 8),
        outage("never_joined_silently", eks.name, 9.2, 3, 4),
        outage("never_joined_silently", eks.name, 2.2, 2, 3),
        still_open("never_joined_silently", eks.name, 82, 3),
        still_open("backoff_beside_a_taint", gke.name, 27),
        still_open("waiting_for_quota", gke.name, 150),
        still_open("ray_on_tainted_spot", aks.name, 41),
        still_open("ready_without_gpus", aks.name, 58, 2),
        still_open("gpus_fragmented", coreweave.name, 66),
    )
    return Fleet(
        seed=seed,
        clusters=named,
        start=end - duration,
        duration=duration,
        pods_per_hour=1.3,
        fault_rate=0.7,
        episodes=episodes,
    )


def storm(pods: int, nodes: int, *, seed: int = 0) -> Fleet:
    """One cluster of `nodes` full GPU nodes, and `pods` more pods that are still pending at the end."""
    (cluster,) = clusters(1)
    episode = Episode("pending_storm", cluster.name, timedelta(0), UNREPAIRED, pods, nodes)
    return Fleet(
        seed=seed, clusters=(cluster,), duration=timedelta(minutes=30), stories=(), episodes=(episode,)
    )


def busy_fleet(objects: int, *, cluster_count: int = 4, seed: int = 0) -> Fleet:
    """A fleet of about `objects` watch events. More objects make it longer, not larger."""
    pods_per_hour = 100
    hours = objects / (_OBJECTS_A_POD * pods_per_hour * cluster_count)
    return Fleet(
        seed=seed,
        clusters=clusters(cluster_count),
        duration=timedelta(hours=hours),
        pods_per_hour=pods_per_hour,
        fault_rate=24,
        routine_events=True,
    )
