"""Results go to standard output; notes, progress and errors to standard error."""

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from whypending.model.settings.monitoring import LogSettings
from whypending.model.text import printable
from whypending.telemetry import logs

log = logging.getLogger("whypending.cli")

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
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
    """The text, prefixed on a terminal with the code that clears the screen.

    Elsewhere it gets a line break.
    """
    return (
        f"{_CLEAR_SCREEN}{text}" if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" else f"{text}\n"
    )


def progress() -> AbstractContextManager[Callable[[str], None]]:
    """Gives a function that reports progress: on one line of a terminal, or else in the log."""
    is_chatty = _settings.format == "text" and _settings.level == "info"
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return _progress_line() if is_chatty and is_terminal else _progress_log()


@contextmanager
def _progress_line() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(console=Console(stderr=True), transient=True, redirect_stdout=False) as line:
        yield lambda text: line.update(Text(printable(text), no_wrap=True, overflow="ellipsis"))


@contextmanager
def _progress_log() -> Iterator[Callable[[str], None]]:
    due = time.monotonic() + _LOGGED_PROGRESS_SECONDS

    def show(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _LOGGED_PROGRESS_SECONDS
            note(text)

    yield show
