"""`whypending classify`."""

import json
import logging
import sys
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import click

from whypending import api
from whypending.cli import options
from whypending.model import user_files
from whypending.model.errors import InputError

log = logging.getLogger(__name__)

_BLOCK_BYTES = 4 * 2**20
_MAX_LINE_CHARACTERS = 16 * 2**20
_MOST_COMPLAINTS = 20
_EXPECTED = 'Each line must be a JSON object such as {"reason": "FailedScheduling", "message": "..."}.'


@click.command("classify")
@click.argument("file", default="-")
@options.pass_settings
def command(settings: api.Settings, file: str) -> None:
    """Add failure classes to JSON lines.

    Reads {reason, message} lines from FILE or standard input, and prints each again with `classes`, a list
    that is empty for a healthy message. A line that cannot be read is reported and left out, and the exit
    status is then 1.
    """
    number = bad = 0
    with click.open_file(file, "rb") as stream:
        for lines in _blocks_of_lines(stream):  # type: ignore[arg-type]
            entries = []
            for line in lines:
                number += 1
                try:
                    entries += [_entry(line)] if line.strip() else []
                except ValueError as error:
                    bad += 1
                    if bad <= _MOST_COMPLAINTS:
                        log.warning("line %d: %s", number, error)
            _answer(entries, settings)
    if bad:
        raise InputError(f"{bad:,} of {number:,} lines could not be read.\n{_EXPECTED}")


def _blocks_of_lines(stream: BufferedReader) -> Iterator[list[str]]:
    """The lines that have arrived, so that a live pipe is answered at once and a file in large blocks."""
    rest = ""
    for text in user_files.decode(iter(lambda: stream.read1(_BLOCK_BYTES), b"")):
        *lines, rest = (rest + text).split("\n")
        yield lines
        if len(rest) > _MAX_LINE_CHARACTERS:
            raise InputError(f"A line is longer than the limit of 16 MiB.\n{_EXPECTED}")
    if rest:
        yield [rest]


def _entry(line: str) -> dict[str, Any]:
    try:
        # Files joined with `cat` have a byte-order mark at the start of each.
        entry = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if not isinstance(entry, dict):
        raise ValueError("it is not a JSON object")
    if "reason" not in entry and "message" not in entry:
        raise ValueError("it has neither `reason` nor `message`")
    for key in ("reason", "message"):
        if not isinstance(entry.get(key), str | None):
            raise ValueError(f"its `{key}` is not a string")
    return entry


def _answer(entries: list[dict[str, Any]], settings: api.Settings) -> None:
    if not entries:
        return
    messages = [(entry.get("reason") or "", entry.get("message") or "") for entry in entries]
    for entry, classes in zip(entries, api.classify(messages, settings=settings), strict=True):
        # All that is not printable ASCII is escaped, so this is safe on a terminal.
        sys.stdout.write(json.dumps(entry | {"classes": classes}) + "\n")
    sys.stdout.flush()
