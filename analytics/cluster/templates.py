"""Pool templates: what one source says a new node of a pool would be like."""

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


# All the templates of one pool, in this order: its declaration, its latest node and triggering pods (newest
# first), and the status of each of its groups. `valid_from` is blanked, so that equal pools share a cache
# entry.
Pool = tuple[Template, ...]


def growing_parts(pool: Pool) -> list[Template]:
    """The templates that say which autoscaler grows the pool and whether it can.

    Empty for a fixed-size pool.
    """
    for source in ("status", "declaration", "trigger"):
        if found := {each.pool: each for each in pool if each.source == source}:
            return [each for each in found.values() if each.state != "fixed"]
    return []
