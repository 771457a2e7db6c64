"""Parses the labels, taints and other collections that records hold as text.

`records.py` describes the formats.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from whypending.model.quantities import parse_quantity

# The one field of a node that an affinity can ask for. It is no label.
NODE_NAME = "metadata.name"
_TAINT = re.compile(r"([^=:]*)=?([^:]*):?(.*)", re.DOTALL)


class Requirement(NamedTuple):
    """One demand on a label, from a selector or an affinity."""

    key: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


class Taint(NamedTuple):
    key: str
    value: str
    # Empty where a message does not give it.
    effect: str

    def __str__(self) -> str:
        value, effect = self.value and f"={self.value}", self.effect and f":{self.effect}"
        return self.key + value + effect


class Condition(NamedTuple):
    type: str
    status: str
    reason: str
    message: str = ""


def items(packed: str | None) -> list[str]:
    return [item for item in (packed or "").split(",") if item]


@lru_cache(maxsize=8192)
def pairs(packed: str | None) -> Mapping[str, str]:
    split = (item.partition("=") for item in items(packed))
    return {key: _unescaped(value) for key, _, value in split}


def amounts(packed: str | None) -> dict[str, int]:
    """Of the pairs, those whose value is a whole number."""
    return {name: int(value) for name, value in pairs(packed).items() if re.fullmatch("[0-9]{1,30}", value)}


def numbers(packed: str | None) -> dict[str, float]:
    """Of the pairs, those whose value is a quantity."""
    found = {}
    for name, value in pairs(packed).items():
        with suppress(ValueError):
            found[name] = float(parse_quantity(value))
    return found


def value_of(packed: str | None, key: str) -> str | None:
    """One value of `pairs`, without reading the others."""
    _, found, rest = f",{packed or ''}".partition(f",{key}=")
    return _unescaped(rest.partition(",")[0]) if found else None


def taints(packed: str | None) -> list[Taint]:
    return [Taint(*match.groups()) for item in items(packed) if (match := _TAINT.match(item))]


def conditions(packed: str | None) -> list[Condition]:
    fields = (line.split("\t") for line in (packed or "").splitlines())
    return [Condition(*parts[:3], *parts[4:5]) for parts in fields if len(parts) >= 3]


def selector_demands(selector: str | None) -> list[Requirement]:
    return [Requirement(key, "In", (value,)) for key, value in pairs(selector).items()]


def label_selector(selector: str) -> list[Requirement]:
    """The label selector of a pod affinity or spread rule, which mixes plain pairs with expressions."""
    return [_expression(item) if " " in item else selector_demands(item)[0] for item in items(selector)]


def topology_rules(packed: str | None) -> list[tuple[str, str, str]]:
    """The sort of each rule, its topology key and its label selector."""
    split = ([*line.split("\t"), "", ""] for line in (packed or "").splitlines())
    return [(sort, key, selector) for sort, key, selector, *_ in split]


def affinity_terms(affinity: str | None) -> list[list[Requirement]]:
    """A node must meet all the demands of any one term."""
    return [list(map(_expression, items(term))) for term in affinity.split(";")] if affinity else []


def requirements(selector: str | None, affinity: str | None) -> list[Requirement]:
    """Everything that a selector and the terms of an affinity mention, each once."""
    in_terms = (demand for term in affinity_terms(affinity) for demand in term)
    return list(dict.fromkeys([*selector_demands(selector), *in_terms]))


def _expression(text: str) -> Requirement:
    key, operator, values = [*text.split(" ", 2), "", ""][:3]
    return Requirement(key, operator, () if operator.endswith(("Exists", "Exist")) else (*values.split("|"),))


def _unescaped(value: str) -> str:
    return value.replace("%2C", ",").replace("%3D", "=")
