"""Compares a fleet's store with its shards piece by piece, and refuses what is unsafe."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from whypending.fleet.periods import HOT, Piece
from whypending.fleet.shards import Shard
from whypending.model.errors import InputError
from whypending.model.text import printable
from whypending.sql.store import schema

Digests = Mapping[Piece, int | None]


@dataclass(frozen=True)
class Plan:
    # Clusters that stay as they are, though no source has them.
    kept: set[str]
    # Clusters whose rows are all deleted first.
    emptied: set[str]
    # The pieces to delete, and those to load.
    stale: set[Piece]
    fresh: Digests


def plan(
    clusters: Collection[str], held: Digests, sources: Sequence[Shard], *, keeps_others: bool, force: bool
) -> Plan:
    """A cluster is deleted once its shard no longer has it.

    If its shard is not among the sources, `keeps_others` keeps it, `force` deletes it, and else this fails.
    """
    present = {shard.id for shard in sources if shard.keeps_its_id}
    orphans = set(clusters) - {name for shard in sources for name in shard.clusters}
    orphans -= {piece.cluster for piece in held if piece.shard in present}
    if orphans and not (keeps_others or force):
        raise InputError(
            "The store has clusters that none of these shards has, and was left alone: "
            f"{printable(', '.join(sorted(orphans)[:20]))}.\nName every shard, or pass --force to drop them."
        )
    kept = orphans if keeps_others else set()
    wanted = {piece: digest for shard in sources for piece, digest in shard.pieces.items()}
    same = {it for it, digest in held.items() if it.cluster in kept or (digest and wanted.get(it) == digest)}
    periods = defaultdict(set)
    for piece in held:
        periods[piece.cluster].add(piece.period)
    # Deleting a cluster reads all of history. That is not needed for one that has only hot rows.
    emptied = {name for name in clusters if periods[name] != {HOT}} - kept - {it.cluster for it in same}
    fresh = {piece: digest for piece, digest in wanted.items() if piece not in same}
    return Plan(kept, emptied, held.keys() - same, fresh)


def require_compatible(sources: Sequence[Shard]) -> None:
    homes: dict[str, Shard] = {}
    for shard in sources:
        if shard.version > (newest := schema.newest_version()):
            raise InputError(
                f"{shard} has format version {shard.version}, and this whypending reads up to {newest}. "
                "Upgrade whypending."
            )
        for name in shard.clusters:
            if name in homes:
                raise InputError(
                    f"The cluster {printable(name)} is in both {homes[name]} and {shard}, and would count "
                    "twice.\nName each shard's export once, and give each shard its own N/M."
                )
            homes[name] = shard


def missing_shards(sources: Sequence[Shard]) -> list[str]:
    """The shards that have published nothing, such as `2/3` when only `1/3` and `3/3` have."""
    numbers = {shard.number for shard in sources if shard.number}
    counts = {int(number.partition("/")[2]) for number in numbers}
    return [
        number
        for count in sorted(counts)
        for index in range(count)
        if (number := f"{index + 1}/{count}") not in numbers
    ]
