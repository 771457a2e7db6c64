"""What every route to the store offers and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self


@dataclass(frozen=True, slots=True)
class Result:
    """A whole result. `types` holds DuckDB's name for each column's type."""

    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]

    def keys(self) -> list[str]:
        """The column names made distinct: a second `name` becomes `name_1`."""
        keys: list[str] = []
        for column in self.columns:
            key, repeats = column, 0
            while key in keys or (repeats and key in self.columns):
                repeats += 1
                key = f"{column}_{repeats}"
            keys.append(key)
        return keys

    def dicts(self) -> list[dict[str, Any]]:
        """Each row by column name."""
        keys = self.keys()
        return [dict(zip(keys, row, strict=True)) for row in self.rows]


class Reader(Protocol):
    """A read-only connection to a store, for one thread at a time."""

    def query(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        """Run one statement, with `$1`, `$2` and so on as placeholders. Raises `QueryError`."""

    def close(self) -> None:
        """Let go of the file or the endpoint."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
