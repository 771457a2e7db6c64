"""A catalogue's patterns as a table that Polars can join against.

Compiling several hundred expressions would cost more than a whole small batch. So each pattern has
a keyword, one search finds all keywords, and only the patterns that they point to are run.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from whypending.model.catalogue import Catalogue, Pattern, signals
from whypending.model.catalogue.entries import Strength
from whypending.model.errors import ConfigError

_TOKEN = re.compile(r"([^()\[{|.^$?*+\\]+)|(\\.|\[\^?(?:\\.|[^\]])+\]|\{[0-9,]+\}|.)", re.DOTALL)

RANKING = {
    "failure_class": pl.String,
    "strength": pl.Int8,
    "stage": pl.Int8,
    "vague": pl.Boolean,
    "position": pl.Int32,
}
_SCHEMA = {
    **RANKING,
    "keyword": pl.String,
    "regex": pl.String,
    "unless": pl.String,
    "verdict_only": pl.Boolean,
    "reason_only": pl.Boolean,
    "loggable": pl.Boolean,
}


@dataclass(frozen=True)
class CompiledPatterns:
    """The built-in patterns as rows, and the user's as tests on `reason` and `message`."""

    table: pl.DataFrame
    keywords: list[str]
    user: list[tuple[str, pl.Expr]]


@lru_cache(maxsize=4)
def compile_patterns(catalogue: Catalogue) -> CompiledPatterns:
    """Raises `ConfigError` for a user's expression that Polars cannot run."""
    patterns = [(entry.id, pattern) for entry in catalogue.classes.values() for pattern in entry.patterns]
    rows = [
        _row(position, class_id, pattern)
        for position, (class_id, pattern) in enumerate(patterns)
        if pattern.strength != Strength.USER
    ]
    table = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    user = [
        (name, _user_test(name, pattern)) for name, pattern in patterns if pattern.strength == Strength.USER
    ]
    return CompiledPatterns(table, table["keyword"].unique(maintain_order=True).to_list(), user)


def _row(position: int, class_id: str, pattern: Pattern) -> tuple[object, ...]:
    """One row of the pattern table, in the order of `_SCHEMA`."""
    keyword = keyword_of(pattern)
    return (
        class_id,
        pattern.strength.value,
        pattern.stage.value,
        pattern.vague,
        position,
        keyword,
        _regex(pattern, keyword),
        pattern.unless,
        pattern.verdict_only,
        pattern.message is None,
        class_id in signals.LOGGED_CLASSES,
    )


def keyword_of(pattern: Pattern) -> str:
    """The longest literal text that every match of the pattern must contain."""
    return max((_longest_literal(part or "") for part in (pattern.message, pattern.reason)), key=len)


def _longest_literal(expression: str) -> str:
    runs, depth = [""], 0
    for plain, token in _TOKEN.findall(expression):
        if plain:
            runs[-1] += "" if depth else plain
            continue
        depth += (token == "(") - (token == ")")
        if token == "|" and depth == 0:
            return ""
        if token in "?*" or (token[0] == "{" and len(token) > 1):
            runs[-1] = runs[-1][:-1]
        if token[0] == "\\" and not token[-1].isalnum() and depth == 0:
            runs[-1] += token[-1]
        else:
            runs.append("")
    return max(runs, key=len)


def _regex(pattern: Pattern, keyword: str) -> str | None:
    """The regex to run on messages that contain the keyword, or None if the keyword alone is a match."""
    if pattern.reason is None:
        return None if pattern.message == keyword else pattern.message
    if pattern.message is None:
        return f"^(?:{pattern.reason})\t"
    return f"^(?:{pattern.reason})\t.*(?:{pattern.message})"


def _user_test(class_id: str, pattern: Pattern) -> pl.Expr:
    for expression in filter(None, (pattern.reason, pattern.message, pattern.unless)):
        try:
            pl.Series(["x"]).str.contains(f"(?i){expression}")
        except pl.exceptions.ComputeError as error:
            problem = str(error).rpartition("\nerror: ")[2].partition("\n")[0]
            raise ConfigError(
                f"Rules file, class {class_id!r}: cannot run {expression!r}: {problem}. "
                "Write a literal brace as \\{ or \\}."
            ) from None
    test = pl.lit(True)
    if pattern.reason:
        test &= pl.col("reason").str.contains(f"(?i)^(?:{pattern.reason})$")
    if pattern.message:
        test &= pl.col("message").str.contains(f"(?i){pattern.message}")
    if pattern.unless:
        test &= ~pl.col("message").str.contains(f"(?i){pattern.unless}")
    return test
