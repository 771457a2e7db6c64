"""Reads the next batch while the last is analysed. Reading is Python's work, and analysis mostly is not."""

import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

# Analysis takes the interpreter's lock back after each of its many short calls, and by default
# would wait five milliseconds for it each time.
_SWITCH_SECONDS = 0.0002


def prefetched(items: Iterable[T]) -> Iterator[T]:
    """The same items, each made in another thread while the one before is in use."""
    made: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def make() -> None:
        try:
            for item in items:
                made.put((item,))
                if not wanted.get():
                    return
            made.put(None)
        except BaseException as error:
            made.put(error)

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A daemon, so that one that waits on standard input cannot keep the process from ending.
    threading.Thread(target=make, name="prefetch", daemon=True).start()
    try:
        while (result := made.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            wanted.put(True)
            yield result[0]
    finally:
        wanted.put(False)
        sys.setswitchinterval(usual)
