"""Logs on standard error, as text or as JSON lines, with credentials masked."""

import json
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime

from whypending.model.settings.monitoring import LogSettings
from whypending.model.text import printable

_HANDLER_NAME = "whypending"


def configure(settings: LogSettings, *, timestamps: bool) -> None:
    """Replace the earlier configuration. A command that ends by itself does without timestamps."""
    handler = _StandardError()
    handler.name = _HANDLER_NAME
    handler.setFormatter(_JsonFormatter() if settings.format == "json" else _TextFormatter(timestamps))
    root = logging.getLogger()
    root.handlers = [other for other in root.handlers if other.name != _HANDLER_NAME] + [handler]
    # Libraries log each retry, and at lower levels whole requests with their headers.
    root.setLevel(logging.ERROR)
    logging.getLogger("whypending").setLevel(settings.level.upper())


class _StandardError(logging.Handler):
    """Looks up `sys.stderr` each time: a progress line replaces it, to print entries above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Exception):  # A closed pipe must not stop the work.
            print(self.format(record) + "\n", end="", file=sys.stderr, flush=True)


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _masked(text: str) -> str:
    from whypending.ingest.redaction import redact

    return redact(text)


class _TextFormatter(logging.Formatter):
    def __init__(self, timestamps: bool) -> None:
        super().__init__()
        self._timestamps = timestamps

    def format(self, record: logging.LogRecord) -> str:
        text = printable(_masked(super().format(record)), keep_newlines=True)
        # Indented, so that text from a cluster cannot pass for an entry of its own.
        text = text.replace("\n", "\n  ")
        if self._timestamps:
            return f"{_time(record)} {record.levelname:<7} {text}"
        return f"{record.levelname.capitalize()}: {text}" if record.levelno >= logging.WARNING else text


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _masked(record.getMessage()),
        }
        if record.exc_info:
            entry["exception"] = _masked(self.formatException(record.exc_info))
        return json.dumps(entry)
