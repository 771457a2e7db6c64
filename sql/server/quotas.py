"""Limits the memory and disk that all connections together hold between statements."""

import threading

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.client.failures import SqlError, State

# Each connection may hold this much whatever the others do, so small queries always work.
FREE_BYTES = 256 * 1024
_LEAST_MEMORY_BYTES = 128 * 1024 * 1024
_LARGEST_MESSAGES = 32
_LARGEST_RESULTS = 8


class Quota:
    """Safe to use from any thread."""

    def __init__(self, limit: int, refusal: str) -> None:
        self._limit = limit
        self._refusal = refusal
        self._lock = threading.Lock()
        self._held: dict[object, int] = {}

    def hold(self, holder: object, size: int) -> None:
        """Record that `holder` now has `size` bytes in all. Raises if that is more than there is room for."""
        size = max(size - FREE_BYTES, 0)
        with self._lock:
            growth = size - self._held.get(holder, 0)
            if growth > 0 and sum(self._held.values()) + growth > self._limit:
                raise SqlError(State.CONFIGURATION_LIMIT_EXCEEDED, self._refusal)
            if size:
                self._held[holder] = size
            else:
                self._held.pop(holder, None)


def for_memory(settings: EndpointSettings) -> Quota:
    """For messages that are being handled, prepared statements and parameters."""
    limit = max(_LEAST_MEMORY_BYTES, _LARGEST_MESSAGES * settings.max_message_bytes)
    return Quota(
        limit,
        f"Clients' queries, prepared statements and parameters take all {limit:,} bytes kept for them. "
        "Close some, or try again later.",
    )


def for_disk(settings: EndpointSettings) -> Quota:
    """For results that are being written or have not been read yet."""
    limit = max(_LARGEST_RESULTS, settings.max_running_queries) * settings.max_result_bytes
    return Quota(
        limit,
        f"Results that clients have not read yet take all {limit:,} bytes kept for them. "
        "Try again later, or raise sql.max_result_bytes.",
    )
