"""Counters that watchers write and a metrics or health server reads, from any thread."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

State = Literal["starting", "watching", "failing", "forbidden", "missing"]


@dataclass
class KindStats:
    """One kind in one cluster, or in one of its namespaces."""

    cluster: str
    kind: str
    namespace: str | None = None
    state: State = "starting"
    # The last fault, with its remedy, until the watch works again.
    problem: str | None = None
    records: int = 0
    relists: int = 0
    errors: int = 0
    # Unix time of the last page or heartbeat that the sink took.
    last_progress: float = field(default_factory=time.time)
    heartbeat_seconds: float = 0


class WatchStats:
    """Every watch of one process."""

    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str, str | None], KindStats] = {}
        # By cluster: why it cannot be watched at all, or `None`.
        self.problems: dict[str, str | None] = {}
        # By cluster: a message that names configured namespaces which do not exist, or `None`.
        self.typos: dict[str, str | None] = {}
        # By cluster: the number of calls to the cloud's API, for each outcome.
        self.cloud_calls: dict[str, Counter[str]] = {}

    def of(self, cluster: str, kind: str, namespace: str | None = None) -> KindStats:
        return self._kinds.setdefault((cluster, kind, namespace), KindStats(cluster, kind, namespace))

    def kinds(self) -> list[KindStats]:
        return list(self._kinds.values())

    def stalled(self, grace_seconds: float = 60) -> list[KindStats]:
        """Watches whose heartbeat is overdue.

        Kinds that are missing or forbidden are not expected to send any.
        """
        now = time.time()
        return [
            kind
            for kind in self.kinds()
            if kind.state not in ("missing", "forbidden")
            and now - kind.last_progress > kind.heartbeat_seconds + grace_seconds
        ]

    def ready(self) -> bool:
        """Whether the Pods or Events of at least one cluster are being watched."""
        return any(kind.state == "watching" and kind.kind in ("Pod", "Event") for kind in self.kinds())
