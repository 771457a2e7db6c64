"""The `Reader` interface and its `Result`, which are the same for a file, a writer and an endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self


@dataclass(frozen=True, slots=True)
class Result:
    """A whole result. `types` holds DuckDB's name for each column's type."""

    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]

    def dicts(self) -> list[dict[str, Any]]:
        """Each row by column name."""
        keys = distinct_names(self.columns)
        return [dict(zip(keys, row, strict=True)) for row in self.rows]


def distinct_names(columns: Sequence[str]) -> list[str]:
    """A second `name` becomes `name_1`."""
    names: list[str] = []
    for column in columns:
        name, repeats = column, 0
        while name in names or (repeats and name in columns):
            repeats += 1
            name = f"{column}_{repeats}"
        names.append(name)
    return names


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
