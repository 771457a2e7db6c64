"""Results go to standard output; notes, progress and errors to standard error."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from whypending.model.settings.monitoring import LogSettings
from whypending.model.text import printable
from whypending.telemetry import logs

log = logging.getLogger("whypending.cli")

_CLEAR_LINE = "\r\x1b[K"
_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_TERMINAL_PROGRESS_SECONDS = 0.1
_LOGGED_PROGRESS_SECONDS = 5.0

_settings = LogSettings()


def configure(settings: LogSettings, *, timestamps: bool) -> None:
    global _settings
    _settings = settings
    logs.configure(settings, timestamps=timestamps)


def result(text: str) -> None:
    """Print text that is already safe for a terminal."""
    sys.stdout.write(text if text.endswith("\n") else f"{text}\n")
    sys.stdout.flush()


def say(text: str) -> None:
    """Print a result that may hold names from a cluster or a file."""
    result(printable(text, keep_newlines=True))


def note(text: str) -> None:
    log.info("%s", text)


def error(text: str) -> None:
    if _settings.format == "json":
        log.error("%s", text)
    else:
        sys.stderr.write(f"Error: {printable(text, keep_newlines=True)}\n")


def wants_color() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def width() -> int:
    """Output that is piped is the same on every machine."""
    return min(max(shutil.get_terminal_size().columns, 80), 120) if sys.stdout.isatty() else 100


def afresh(text: str) -> str:
    """For a picture that replaces the last one on a terminal, and follows it elsewhere."""
    return (
        f"{_CLEAR_SCREEN}{text}" if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" else f"{text}\n"
    )


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One line that rewrites itself on a terminal, and else a log entry every few seconds."""
    chatty = _settings.format == "text" and _settings.level == "info"
    in_place = chatty and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    pause = _TERMINAL_PROGRESS_SECONDS if in_place else _LOGGED_PROGRESS_SECONDS
    due = 0 if in_place else time.monotonic() + pause

    def show(text: str) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + pause
        if in_place:
            sys.stderr.write(_CLEAR_LINE + printable(text)[: shutil.get_terminal_size().columns - 1])
            sys.stderr.flush()
        else:
            note(text)

    def clear(_record: object = None) -> bool:
        sys.stderr.write(_CLEAR_LINE)
        return True

    handlers = logging.getLogger().handlers if in_place else []
    for handler in handlers:
        handler.addFilter(clear)
    try:
        yield show
    finally:
        for handler in handlers:
            handler.removeFilter(clear)
            clear()
