"""A cluster's current time, and the deadlines that rules compare with it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple


class Deadline(NamedTuple):
    """A time at which a rule's answer may change.

    Returning it makes the writer diagnose the subject again then.
    """

    at: datetime
    # Compare with how far Nodes have been watched, not with the clock: only that shows that a node is
    # missing.
    of_nodes: bool = False


class Clock(NamedTuple):
    now: datetime | None
    nodes_seen_until: datetime | None

    def has_passed(self, deadline: Deadline) -> bool:
        reached = self.nodes_seen_until if deadline.of_nodes else self.now
        return reached is not None and deadline.at <= reached

    def next_looks(self, deadlines: Iterable[Deadline]) -> tuple[datetime | None, datetime | None]:
        """The next deadline by the cluster's clock, and the next by how far Nodes have been watched."""
        ahead = [deadline for deadline in deadlines if not self.has_passed(deadline)]
        return (
            min((at for at, of_nodes in ahead if not of_nodes), default=None),
            min((at for at, of_nodes in ahead if of_nodes), default=None),
        )
