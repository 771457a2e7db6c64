"""Numbered sets of uids. An archive can name more of them than memory holds, so SQLite keeps them."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

_MOST_PENDING = 20_000


class UidSets:
    def __init__(self) -> None:
        self._numbers = count()
        self._pending: set[tuple[int, str]] = set()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # With no name, the database is private, spills to disk only when large, and goes when it is closed.
        # Reading may pass from one thread to another, and is never in two at once.
        database = sqlite3.connect("", check_same_thread=False)
        database.executescript(
            "CREATE TABLE members (number INTEGER, uid TEXT); CREATE TABLE wanted (number INTEGER)"
        )
        return database

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    def new_set(self) -> int:
        return next(self._numbers)

    def add(self, number: int, uid: str) -> None:
        self._pending.add((number, uid))
        if len(self._pending) >= _MOST_PENDING:
            self._flush()

    def union(self, numbers: Sequence[int], less: int | None = None) -> Iterator[str]:
        """In string order, the uids that are in any of the sets and not in the set `less`."""
        database = self._searchable()
        database.execute("DELETE FROM wanted")
        database.executemany("INSERT INTO wanted VALUES (?)", ((number,) for number in numbers))
        rows = database.execute(
            "SELECT DISTINCT uid FROM members m WHERE number IN wanted "
            "AND NOT EXISTS (SELECT 1 FROM members WHERE number = ? AND uid = m.uid) ORDER BY uid",
            [less],
        )
        return (uid for (uid,) in rows)

    def overlap(self, one: int, other: int) -> bool:
        shared = "SELECT 1 FROM members a JOIN members b USING (uid) WHERE a.number = ? AND b.number = ?"
        return self._searchable().execute(f"{shared} LIMIT 1", [one, other]).fetchone() is not None

    def _flush(self) -> None:
        self._database.executemany("INSERT INTO members VALUES (?, ?)", self._pending)
        self._pending.clear()

    def _searchable(self) -> sqlite3.Connection:
        """Building the index once at the end is several times faster than keeping it up."""
        self._flush()
        self._database.execute("CREATE INDEX IF NOT EXISTS by_set ON members (number, uid)")
        return self._database
