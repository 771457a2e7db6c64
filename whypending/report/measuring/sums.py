"""Adding rows up, so that the same rows always give the same figure."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")

# Finer than this, a sum depends on the order in which threads finished.
DIGITS = 6


def share(part: float, whole: float) -> float | None:
    return round(part / whole, DIGITS) if whole else None


def total(values: Iterable[float]) -> float:
    return round(sum(values, 0.0), DIGITS)


def grouped(rows: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def by_size(amounts: Iterable[tuple[str | None, float]]) -> list[str]:
    """The names whose amounts add up to anything, the largest first."""
    sums = {
        name: total(it for _, it in own) for name, own in grouped(amounts, lambda it: it[0]).items() if name
    }
    return sorted((name for name in sums if sums[name]), key=lambda name: (-sums[name], name))
