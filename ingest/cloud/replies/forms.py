"""What the clouds' replies have in common, and accessors for JSON in which any field may have any type."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from whypending.ingest.cloud.boot_logs import read_log
from whypending.ingest.cloud.statements import Statement
from whypending.ingest.json_paths import field
from whypending.model.catalogue import Catalogue
from whypending.model.records import NOT_READ, NOTHING_FOUND

Json = dict[str, Any]

# Outside these years, a time stands for "not set".
_YEARS = range(1971, 9000)


class Form(NamedTuple):
    """One kind of reply."""

    is_element: Callable[[Json], bool]
    read: Callable[[Json, Catalogue], Iterable[Statement]]
    # What to say if no element shows a failure.
    nothing_found: str
    # Where a whole reply keeps its elements.
    list_keys: tuple[str, ...] = ()
    # Whether one of `list_keys` identifies the reply even if its list is empty. `items` and `value` are too
    # common.
    has_own_key: bool = False

    def elements_of(self, value: Json | list[Any]) -> list[Json] | None:
        if isinstance(value, list):
            is_ours = value and isinstance(value[0], dict) and self.is_element(value[0])
            return objects(value) if is_ours else None
        for key in self.list_keys:
            if isinstance(listed := value.get(key), list):
                return [] if self.has_own_key and not listed else self.elements_of(listed)
        return [value] if self.is_element(value) else None

    def failures(self, elements: Iterable[Json], catalogue: Catalogue) -> list[Statement]:
        found = (statement for element in elements for statement in self.read(element, catalogue))
        return [statement for statement in dict.fromkeys(found) if statement.message]

    def read_all(self, elements: Iterable[Json], catalogue: Catalogue) -> list[Statement]:
        return self.failures(elements, catalogue) or [Statement(NOTHING_FOUND, self.nothing_found)]


def text(value: object, *path: str) -> str:
    found = field(value, *path)
    # JSON can encode a lone surrogate, which is not valid in a record.
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def objects(value: object, *path: str) -> list[Json]:
    """A lone object counts as a list of one, which is how CloudTrail writes it."""
    found = field(value, *path)
    return [each for each in (found if isinstance(found, list) else [found]) if isinstance(each, dict)]


def time(value: object, *path: str) -> datetime | None:
    found = field(value, *path)
    try:
        moment = found if isinstance(found, datetime) else datetime.fromisoformat(text(found))
    except ValueError:
        return None
    if moment.year not in _YEARS:
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def inner_json(value: object, *path: str) -> object:
    """A field that holds JSON in a string, or that a tool has already unpacked."""
    found = field(value, *path)
    try:
        return json.loads(found) if isinstance(found, str) else found
    except (ValueError, RecursionError):
        return None


def log_statements(
    log: str, catalogue: Catalogue, machine: str | None, at: datetime | None = None
) -> list[Statement]:
    if not log.strip():
        return [Statement(NOT_READ, "The cloud gave an empty boot log for the machine.", machine, at=at)]
    return [
        each._replace(machine=machine or each.machine, at=at or each.at) for each in read_log(log, catalogue)
    ]
