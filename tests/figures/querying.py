"""A store beside its truth, and the arithmetic that the tests do for themselves."""

import math
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from importlib.resources import files

EXAMPLES = files("whypending.sql") / "examples"


@dataclass
class Store:
    connection: object
    truth: object = None

    def rows(self, sql, *parameters):
        result = self.connection.execute(sql, parameters)
        row = namedtuple("Row", [column[0] for column in result.description], rename=True)
        return [row(*values) for values in result.fetchall()]

    def value(self, sql, *parameters):
        [(value,)] = self.rows(sql, *parameters)
        return value

    def example(self, name):
        return self.rows((EXAMPLES / f"{name}.sql").read_text(encoding="utf-8"))


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def percentile(values, share):
    """The least value that at least `share` of them do not exceed."""
    ordered = sorted(values)
    return ordered[math.ceil(share * len(ordered)) - 1]


def seconds(start, end):
    return (end - start).total_seconds()
