"""Finer causes within a class, and how they are found in a log or a message.

This is plain Python, since a watcher must choose the lines to keep and has no Polars. Built-in expressions
are in lower case, begin with literal text and look only a bounded way ahead, so a search of a whole log is
fast, and linear in its size.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

# A user's expression may backtrack, so it sees no more of a line than this.
LONGEST_LINE = 1000


@dataclass(frozen=True, kw_only=True)
class Sign:
    """A pattern to find within one line. Lines that also match `unless` are skipped."""

    words: str
    unless: str | None = None
    # What else it may mean, if it does not prove its cause.
    doubt: str | None = None
    # Any program may write this, so it counts only in what is known to be a machine's log or a cloud's error.
    is_common: bool = False
    is_users: bool = False


@dataclass(frozen=True, kw_only=True)
class CauseDetail:
    id: str
    # The classes that this detail can belong to. When it is found in a machine's log, the first is used.
    classes: tuple[str, ...]
    # A sentence each, with no placeholders.
    summary: str
    fix: str
    signs: tuple[Sign, ...]
    owner: str = "platform"
    # A later line with one of these shows that the machine got past it.
    overcome_by: tuple[str, ...] = ()
    # Its own line says only that something failed, and the error stands just above.
    needs_line_above: bool = False
    # No machine gets past it, so its line alone shows that the boot has failed.
    is_fatal: bool = False
    # Every normal boot logs this for a while, so it does not prove that a scale-up has failed.
    is_passing: bool = False
    # False if only a cloud's error can show it.
    is_in_logs: bool = True


class Match(NamedTuple):
    detail: CauseDetail
    sign: Sign
    # Where the matched words are in the text, and where their line is.
    words: slice
    line: slice


def signs(
    *words: str, unless: str | None = None, doubt: str | None = None, is_common: bool = False
) -> tuple[Sign, ...]:
    return tuple(Sign(words=each, unless=unless, doubt=doubt, is_common=is_common) for each in words)


def in_lower_case(text: str) -> str:
    """Lower case with the same length and offsets, which `str.lower` does not guarantee."""
    return text.replace("\u0130", "i").lower()


def matches(detail: CauseDetail, lower: str) -> Iterator[Match]:
    """For each sign in turn, the lines that show it. `lower` is a text `in_lower_case`."""
    for sign in detail.signs:
        for words, line in _in_each_line(sign, lower) if sign.is_users else _in_the_whole(sign, lower):
            if not (sign.unless and re.search(sign.unless, lower[line][:LONGEST_LINE], re.IGNORECASE)):
                yield Match(detail, sign, words, line)


def first_match(details: Iterable[CauseDetail], message: str) -> Match | None:
    """The first detail that the message shows. They are ordered so that a cause comes before its effects."""
    lower = in_lower_case(message)
    return next((match for detail in details for match in matches(detail, lower)), None)


def _in_the_whole(sign: Sign, lower: str) -> Iterator[tuple[slice, slice]]:
    pattern, start = re.compile(sign.words), 0
    while found := pattern.search(lower, start):
        end = lower.find("\n", found.end())
        start = len(lower) if end < 0 else end
        yield slice(*found.span()), slice(lower.rfind("\n", 0, found.start()) + 1, start)


def _in_each_line(sign: Sign, lower: str) -> Iterator[tuple[slice, slice]]:
    pattern = re.compile(sign.words, re.IGNORECASE)
    for line in re.finditer(".+", lower):
        if found := pattern.search(line[0][:LONGEST_LINE]):
            yield slice(line.start() + found.start(), line.start() + found.end()), slice(*line.span())
