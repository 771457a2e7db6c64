"""Runs a command, and turns each way that it can end into a short message and an exit status."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from whypending.cli import console, signals
from whypending.cli.root import root
from whypending.model.errors import WhypendingError

log = logging.getLogger(__name__)

FAILURE = 1
WRONG_USAGE = 2
# The command worked, and its answer is bad news.
SOMETHING_IS_WRONG = 3
# At Python's default of 700, looking for cycles takes a tenth of a short command's time.
_NEW_OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None, *, is_plugin: bool = False) -> NoReturn:
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    signals.interrupt_on_signals()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115 - it stands in until exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Piped output is always UTF-8, because backslash escapes would corrupt JSON and HTML.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    status = run(arguments, is_plugin=is_plugin)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Else Python would try again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # Exiting would otherwise search every loaded module for garbage.
    sys.exit(status)


def run(arguments: Sequence[str] | None = None, *, is_plugin: bool = False) -> int:
    """The exit status."""
    name = "kubectl whypending" if is_plugin else "whypending"
    try:
        status = root.main(arguments, name, standalone_mode=False, obj=is_plugin)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return WRONG_USAGE
    except (Exception, KeyboardInterrupt) as error:
        if number := signals.interruption():
            return 128 + number
        message, status = _verdict(error)
        if message:
            with suppress(OSError):
                console.error(message)
    return status if isinstance(status, int) else 0


def _verdict(error: BaseException) -> tuple[str | None, int]:
    match error:
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "whypending"
            return f"{' '.join(error.format_message().split())}\nSee `{command} --help`.", WRONG_USAGE
        case WhypendingError() | click.ClickException():
            return str(error), FAILURE
        case BrokenPipeError() | click.Abort() | KeyboardInterrupt():
            return None, FAILURE
        # DuckDB's error is recognised by name, because a watcher must not import DuckDB.
        case _ if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
            return "Out of memory. Give the process more, or give it less input at once.", FAILURE
        case OSError(strerror=str(cause)):
            what = f"use {error.filename}" if error.filename else "write the output"
            return f"Cannot {what}: {cause}. Check the path, its permissions and the disk.", FAILURE
    from whypending.ingest.redaction import redact

    log.debug("The command failed", exc_info=error)
    summary = redact(str(error).partition("\n")[0])[:300]
    advice = "This is a fault in whypending. Please report it, with the output of --log-level debug."
    return f"{type(error).__name__}: {summary}\n{advice}", FAILURE
