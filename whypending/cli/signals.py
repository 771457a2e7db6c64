"""What Ctrl-C and SIGTERM do: cut a one-off command short, and let a service finish its batch."""

import os
import signal
import threading
import time
from collections.abc import Callable
from importlib import import_module

# A second signal this soon is the same request: `timeout` and some supervisors signal both the process and
# its group.
_ECHO_SECONDS = 1.0

_interruptions: list[int] = []


def interruption() -> int | None:
    """The signal that cut the command short. DuckDB reports one as an error of its own."""
    return _interruptions[0] if _interruptions else None


def interrupt_on_signals() -> None:
    """SIGTERM unwinds as Ctrl-C does, so that scratch files are removed."""

    def interrupt(number: int, _frame: object) -> None:
        _interruptions.append(number)
        raise KeyboardInterrupt

    _handle(interrupt)


def stop_event(*, uses_polars: bool) -> threading.Event:
    """An event that either signal sets. A later Ctrl-C ends the process at once, as a crash would."""
    stop = threading.Event()
    times: list[float] = []

    def ask_to_stop(number: int, _frame: object) -> None:
        times.append(time.monotonic())
        if number == signal.SIGINT and times[-1] - times[0] > _ECHO_SECONDS:
            os._exit(128 + number)
        # This thread may have been interrupted while it held the event's lock.
        threading.Thread(target=stop.set, daemon=True).start()

    _handle(ask_to_stop)
    if uses_polars:
        # Importing Polars installs a handler that would abort the running batch, so ours goes on top.
        import_module("polars")
        _handle(ask_to_stop)
    return stop


def _handle(handler: Callable[[int, object], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
