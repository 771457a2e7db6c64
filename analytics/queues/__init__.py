"""One adapter for each queue. Nothing outside this folder knows one from another."""

from whypending.analytics.queues import kueue

QUEUES = [kueue.ADAPTER]


def kinds() -> list[str]:
    return [queue.kind for queue in QUEUES]


def check_kinds() -> list[str]:
    return [kind for queue in QUEUES for kind in queue.check_kinds]
