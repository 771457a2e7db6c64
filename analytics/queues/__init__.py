"""One adapter for each queue or gang scheduler. What is specific to one belongs in this folder."""

from whypending.analytics.queues import gangs, kueue

QUEUES = [kueue.ADAPTER, gangs.VOLCANO, gangs.KAI, gangs.COSCHEDULING, gangs.KUBERNETES]


def kinds() -> list[str]:
    return [queue.kind for queue in QUEUES]


def check_kinds() -> list[str]:
    return [kind for queue in QUEUES for kind in queue.check_kinds]


def context_kinds() -> list[str]:
    return [kind for queue in QUEUES for kind in queue.context_kinds]


def gates() -> list[str]:
    return [queue.gate for queue in QUEUES if queue.gate]


def gang_schedulers() -> list[str]:
    return [queue.name for queue in QUEUES if queue.is_gang_scheduler]
