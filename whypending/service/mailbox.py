"""Hands requests from the endpoint's threads to the batch loop, which alone may touch the analyzer."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

from whypending.model.errors import StoreError


@dataclass(frozen=True, eq=False)
class Request:
    name: str
    arguments: dict[str, str]
    reply: Future[str]


class Mailbox:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[Request] = []
        self._unanswered: set[Request] = set()
        self._closed = False

    def ask(self, name: str, arguments: dict[str, str]) -> str:
        """Block until the loop has answered or stopped."""
        request = Request(name, arguments, Future())
        with self._lock:
            if self._closed:
                raise _stopped(name)
            self._waiting.append(request)
            self._unanswered.add(request)
        try:
            return request.reply.result()
        finally:
            with self._lock:
                self._unanswered.discard(request)

    def collect(self) -> list[Request]:
        with self._lock:
            collected, self._waiting = self._waiting, []
        return collected

    def close(self) -> None:
        """For the loop to call as it ends, so that nobody waits for ever."""
        with self._lock:
            self._closed = True
            for request in self._unanswered:
                if not request.reply.done():
                    request.reply.set_exception(_stopped(request.name))


def _stopped(name: str) -> StoreError:
    return StoreError(f"The writer stopped before `{name}` had finished. Run it again.")
