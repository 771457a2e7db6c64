"""Cuts a list of uids into `Listing` records that each fit a Kafka message."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

from whypending.model.records import Listing

# About 80 KB of JSON.
UIDS_PER_LISTING = 2000


def whole_list(
    cluster: str, kind: str, namespace: str | None, listed_at: datetime, sorted_uids: Iterable[str]
) -> Iterator[Listing]:
    """A complete list, in parts whose ranges together cover every possible uid. An empty list is one part."""
    parts = _parts(sorted_uids)
    after: str | None = None
    part: list[str] | None = next(parts, [])
    while part is not None:
        following = next(parts, None)
        through = part[-1] if following else None
        yield Listing(
            cluster=cluster,
            kind=kind,
            namespace=namespace,
            listed_at=listed_at,
            after=after,
            through=through,
            uids=",".join(part),
        )
        after, part = through, following


def sightings(cluster: str, kind: str, seen_at: datetime, sorted_uids: Iterable[str]) -> Iterator[Listing]:
    """A partial list.

    Its parts have an empty range, so they show which uids exist and prove none to be absent.
    """
    for part in _parts(sorted_uids):
        yield Listing(cluster=cluster, kind=kind, listed_at=seen_at, through="", uids=",".join(part))


def _parts(uids: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(uids)
    return iter(lambda: list(islice(rest, UIDS_PER_LISTING)), [])
