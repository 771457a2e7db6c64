"""Which shard may publish a cluster. A mistake here would count its rows twice, or replace its history."""

from collections.abc import Collection, Mapping
from datetime import datetime

from whypending.fleet.shards import Shard
from whypending.model.errors import InputError
from whypending.model.text import printable

_BY_FORCE = "run `whypending export URL --format delta --force`"


def require_right(own_id: str, clocks: Mapping[str, datetime | None], published: Collection[Shard]) -> None:
    """A store may publish a cluster that is new, or that it or the store it was split from has published."""
    for other in published:
        for name in sorted(clocks.keys() & other.clusters.keys()):
            if other.id != own_id and not _is_split_from(own_id, other.id):
                raise InputError(
                    f"Another store, the shard {other.id}, has published a cluster {printable(name)}.\n"
                    f"Give each cluster its own name. To replace the published one, {_BY_FORCE}."
                )
            theirs, ours = other.clusters[name], clocks[name]
            if theirs and (ours is None or ours < theirs):
                raise InputError(
                    f"{printable(name)} is published up to {theirs:%Y-%m-%d %H:%M:%S} UTC, and this store "
                    f"ends earlier, as a backup would.\nLet its writer catch up, or {_BY_FORCE}."
                )


def superseded(own_id: str, clusters: Collection[str], published: Collection[Shard]) -> set[str]:
    """The other shards that have no cluster left once this store has published its own."""
    return {
        other.id
        for other in published
        if other.id != own_id
        and other.clusters.keys() <= set(clusters)
        and (other.clusters or _is_split_from(own_id, other.id))
    }


def _is_split_from(own_id: str, other_id: str) -> bool:
    return own_id.startswith(f"{other_id}.")
