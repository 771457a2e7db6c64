"""What is on record of a pool."""

from datetime import datetime
from typing import NamedTuple


class Template(NamedTuple):
    """A row of `pool_templates`."""

    pool: str
    source: str
    valid_from: datetime
    valid_to: datetime | None = None
    group_keys: str | None = None
    labels: str | None = None
    requirements: str | None = None
    taints: str | None = None
    resources: str | None = None
    cpu: float | None = None
    memory: int | None = None
    tolerations: str | None = None
    autoscaler: str | None = None
    state: str | None = None
    message: str | None = None
    limits: str | None = None
    usage: str | None = None
    ready: int | None = None


# All that is on record of one pool: its declaration, its latest node and triggers with the newer first, and
# the status of each of its groups. They have no `valid_from`, so that equal pools are tested once.
Pool = tuple[Template, ...]


def growing_parts(pool: Pool) -> list[Template]:
    """The templates that say who grows the pool, and whether it may grow."""
    for source in ("status", "declaration", "trigger"):
        if found := {each.pool: each for each in pool if each.source == source}:
            return [each for each in found.values() if each.state != "fixed"]
    return []
