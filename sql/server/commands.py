"""Statements that drivers send to manage a session. They are acknowledged, and never reach DuckDB."""

import re
from dataclasses import dataclass

from pygwire import TransactionStatus

from whypending.model.settings.endpoint import USER
from whypending.sql.client.failures import SqlError, State


@dataclass(frozen=True, slots=True)
class Command:
    """The tag that acknowledges a statement, and what the statement does to the session."""

    tag: str
    status: TransactionStatus | None = None
    warning: str | None = None
    forgets: str | None = None


EVERY_STATEMENT = "all"

_SET = r"set (?:session |local )?"
_HARMLESS = (
    "application_name|bytea_output|client_min_messages|datestyle|default_transaction_read_only"
    "|extra_float_digits|idle_in_transaction_session_timeout|intervalstyle|jit|lock_timeout"
    "|standard_conforming_strings"
)
_FIXED = "client_encoding|names|search_path|statement_timeout|time zone|timezone"
_AS_FIXED = r" ?(?:=|to)? ?'?(?:utf-?8|unicode|(?:etc/)?utc|main|0|default)'?$"
_NO_EFFECT = "SET has no effect here: times are UTC, text is UTF-8, and the writer sets the limits."

_COMMANDS = [
    (r"$", Command("")),
    (r"(?:begin|start transaction)\b", Command("BEGIN", TransactionStatus.IN_TRANSACTION)),
    (r"rollback (?:work |transaction )?to\b", Command("ROLLBACK")),
    (r"(?:commit|end)\b", Command("COMMIT", TransactionStatus.IDLE)),
    (r"(?:rollback|abort)\b", Command("ROLLBACK", TransactionStatus.IDLE)),
    (r"savepoint\b", Command("SAVEPOINT")),
    (r"release\b", Command("RELEASE")),
    (r"discard all$", Command("DISCARD ALL", forgets=EVERY_STATEMENT)),
    (r"(?:reset all|close all|unlisten \*)$", Command("RESET")),
    (rf"reset (?:role|{_HARMLESS}|{_FIXED})$", Command("RESET")),
    (rf"{_SET}role (?:none|\"?{USER}\"?)$", Command("SET")),
    (rf"{_SET}(?:characteristics as )?transaction\b", Command("SET")),
    (rf"{_SET}(?:(?:{_HARMLESS})\b|(?:{_FIXED}){_AS_FIXED})", Command("SET")),
    (rf"{_SET}(?:{_FIXED})\b", Command("SET", warning=_NO_EFFECT)),
]
_DEALLOCATE = re.compile(r'deallocate\s+(?:prepare\s+)?(?:"([^"]+)"|(\w+))$', re.IGNORECASE)
_LASTING_SNAPSHOT = re.compile(r"isolation level (?:repeatable read|serializable)")
_LONGEST_COMMAND = 1000


def recognise(statement: str) -> Command | None:
    """The command that `statement` is, or None if it is for DuckDB."""
    if match := _DEALLOCATE.match(statement):
        return Command("DEALLOCATE", forgets=match[1] or match[2].lower())  # Quotes keep a name's capitals.
    words = " ".join(statement[:_LONGEST_COMMAND].lower().split())
    command = next((command for pattern, command in _COMMANDS if re.match(pattern, words)), None)
    if command and _LASTING_SNAPSHOT.search(words):
        raise SqlError(
            State.FEATURE_NOT_SUPPORTED,
            "Each statement sees its own snapshot here. Use READ COMMITTED, and one query for one snapshot.",
        )
    return command
