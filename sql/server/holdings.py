"""The prepared statements and portals that a connection keeps open, and the memory that they take."""

import sys
from dataclasses import dataclass, field

from whypending.sql.client.failures import SqlError, State
from whypending.sql.server.columns import Field
from whypending.sql.server.commands import Command
from whypending.sql.server.copy_statements import CopyFormat
from whypending.sql.server.quotas import Quota
from whypending.sql.server.spooling import Answer, Spool

# How many statements and portals one connection may keep open. pgx keeps the most of any driver: 512.
_MOST_OPEN = 1024
_MOST_OPEN_BYTES = 32 * 1024 * 1024
# A message is held as bytes, as text, and as the statements cut from that.
_COPIES_OF_A_MESSAGE = 4
_BYTES_PER_FIELD = 100


@dataclass(eq=False, slots=True)
class Prepared:
    sql: str
    command: Command | None
    oids: list[int]
    copy: CopyFormat | None = None
    promised: list[Field] | None = None
    # By number, the types that the client was told for the parameters that it left untyped.
    inferred: dict[int, int] = field(default_factory=dict)

    @property
    def gives_rows(self) -> bool:
        return self.command is None and self.copy is None

    @property
    def described_oids(self) -> list[int]:
        return [self.inferred.get(number, oid) for number, oid in enumerate(self.oids, start=1)]


@dataclass(eq=False, slots=True)
class Portal:
    prepared: Prepared
    arguments: list[object]
    formats: list[int]
    answer: Answer | None = None


class Holdings:
    """For the connection's own thread. `close` gives everything back."""

    def __init__(self, quota: Quota, spool: Spool) -> None:
        self.spool = spool
        self._quota = quota
        self._statements: dict[str, Prepared] = {}
        self._portals: dict[str, Portal] = {}
        self._sizes: dict[Prepared | Portal, int] = {}
        self._message_bytes = 0

    def expect_message(self, size: int) -> None:
        """Make room for the message that is about to be read, until `settle`."""
        self._hold(size * _COPIES_OF_A_MESSAGE)
        self._message_bytes = size * _COPIES_OF_A_MESSAGE

    def settle(self) -> None:
        """Release the memory of the last message, and of whatever it closed or finished sending."""
        self._message_bytes = 0
        # A portal keeps its statement alive even after another has taken the statement's name.
        portals = self._portals.values()
        if len(self._sizes) != len(self._statements) + len(portals):
            alive = {*self._statements.values(), *portals, *(portal.prepared for portal in portals)}
            self._sizes = {item: size for item, size in self._sizes.items() if item in alive}
        self._hold(0)
        self.trim_spool()

    def trim_spool(self) -> None:
        self.spool.cut(max((answer.end for answer in self.unsent_answers()), default=0))

    def unsent_answers(self) -> list[Answer]:
        return [portal.answer for portal in self._portals.values() if portal.answer and portal.answer.rows]

    def keep_statement(self, name: str, prepared: Prepared) -> None:
        self._statements.pop(name, None)
        self._check_room(len(self._statements), Prepared)
        self._count(prepared, _bytes_of([name, prepared.sql, prepared.oids, repr(prepared.copy)]))
        self._statements[name] = prepared

    def keep_portal(self, name: str, portal: Portal) -> None:
        self._portals.pop(name, None)
        self._check_room(len(self._portals), Portal)
        self._count(portal, _bytes_of([name, portal.arguments, portal.formats]))
        self._portals[name] = portal

    def count_fields(self, owner: Prepared | Portal, fields: list[Field]) -> None:
        """Counts the memory of a statement's or portal's columns.

        Call it before they are assigned to `owner`.
        """
        self._count(owner, sum(_BYTES_PER_FIELD + sys.getsizeof(each.name) for each in fields))

    def statement(self, name: str) -> Prepared:
        if name not in self._statements:
            raise SqlError(State.INVALID_SQL_STATEMENT_NAME, f"There is no prepared statement {name!r}.")
        return self._statements[name]

    def portal(self, name: str) -> Portal:
        if name not in self._portals:
            raise SqlError(State.INVALID_CURSOR_NAME, f"There is no portal {name!r}.")
        return self._portals[name]

    def close_statement(self, name: str) -> None:
        """Its portals are closed with it."""
        closed = self._statements.pop(name, None)
        self._portals = {name: each for name, each in self._portals.items() if each.prepared is not closed}

    def forget_statements(self, name: str | None = None) -> None:
        """The one with this name, or all of them. Their portals stay open."""
        self._statements = {key: each for key, each in self._statements.items() if name not in (key, None)}

    def close_portals(self, name: str | None = None) -> None:
        """The one with this name, or all of them."""
        self._portals = {key: each for key, each in self._portals.items() if name not in (key, None)}

    def close(self) -> None:
        self.forget_statements()
        self.close_portals()
        self.settle()

    def _check_room(self, count: int, kind: type) -> None:
        size = sum(size for item, size in self._sizes.items() if isinstance(item, kind))
        if count >= _MOST_OPEN or size > _MOST_OPEN_BYTES:
            raise SqlError(
                State.PROGRAM_LIMIT_EXCEEDED, "Too many statements or portals are open. Close some."
            )

    def _count(self, item: Prepared | Portal, size: int) -> None:
        self._hold(size)
        self._sizes[item] = self._sizes.get(item, 0) + size

    def _hold(self, extra: int) -> None:
        self._quota.hold(self, sum(self._sizes.values()) + self._message_bytes + extra)


def _bytes_of(value: object) -> int:
    """As Python holds it, which for a list of short values is many times its size on the wire."""
    return sys.getsizeof(value) + (sum(map(_bytes_of, value)) if isinstance(value, list) else 0)
