"""Joins lines that a terminal or an editor wrapped."""

import re
from collections.abc import Callable
from itertools import chain, pairwise

_NARROWEST, _WIDEST = 40, 200
# More than this was saved to a file, and not copied from a screen.
_MOST_COPIED_LINES = 5000
_LONGEST_WORD = 20
# Common words of Kubernetes' messages, used to tell a break within a word from a break between two.
_VOCABULARY = """
    a add added address affinity after all allocate and anti are assign assigned at attach autoscaler
    available back backoff be bound cannot capacity claim claims cluster conflict constraints container
    could cpu create default device devices didn't ephemeral error evicted exceeded failed fit for forbidden
    found free from gpu group had has have helpful if image immediate in incoming incompatible instance
    insufficient is it kubelet limit match max memory mount new no node node(s) nodes not nvidia of off on
    or out persistentvolumeclaims pod pod's pods ports preemption pull pulling quota reached ready requested
    resources restarting rules sandbox scale schedule scheduler scheduling secret selector size spread
    storage successfully taint taint(s) that the to tolerate topology trigger triggered unable unbound
    unschedulable untolerated up victims volume volumes was were with
"""
_WORDS = frozenset(_VOCABULARY.split())
_LETTERS = r"[A-Za-z'()]"
# A line that starts a new sentence with no leading space was not wrapped, since a terminal keeps that space.
_SENTENCE = re.compile(r"[A-Z][a-z]*+ [a-z]")
_COUNT = re.compile(r"\d++[ /]")
_FIRST_CELL = re.compile(r" *+\S++  ++(?=\S)")
# A stamp, a unit's state, or a command that a shell has printed.
_LINE_OF_A_LOG = re.compile(r" *+(?:\[[ \dA-Z]|\++ |[A-Z][a-z]{2} ++\d|\d{4}-\d\d-|[IWEF]\d{4} )")
_DIGIT = re.compile("[0-9]")
_LAST_WORD = re.compile(rf"{_LETTERS}*$")
_FIRST_WORD = re.compile(rf"{_LETTERS}*")


def _ends(left: str, right: str) -> tuple[str, str]:
    last, first = _LAST_WORD.search(left[-30:]), _FIRST_WORD.match(right[:30])
    return last[0].lower() if last else "", first[0].lower() if first else ""


def separator(left: str, right: str) -> str:
    """What stood between two lines of one message: nothing if the break was within a word."""
    last, first = _ends(left.rstrip(), right.lstrip())
    if last and first and last + first in _WORDS and not (last in _WORDS and first in _WORDS):
        return ""
    if left[-1:].isspace() or right[:1].isspace():
        return " "
    within_name = left[-1:] in "/-" and left[-2:-1].isalnum()
    return "" if within_name or right[:1] in ",.:/" else " "


def unwrap(lines: list[str], starts_anew: Callable[[str], bool]) -> list[str]:
    """Undoes a terminal's wrapping, which shows as lines that all stop at the widest column."""
    width = max(map(len, lines), default=0)
    if width < _NARROWEST:
        return lines
    breaks = {
        index
        for index in range(1, len(lines))
        if len(lines[index - 1]) == width
        and lines[index].strip()
        and not (starts_anew(lines[index]) or _begin_alike(lines[index - 1], lines[index]))
        and not (lines[index - 1].endswith(".") and _SENTENCE.match(lines[index]))
    }
    # An editor's wrapping can reach the same column twice by chance, but breaks between words.
    between_words = [index for index in breaks if _is_between_words(lines[index - 1], lines[index])]
    if len(breaks) < 2 or 2 * len(between_words) >= len(breaks):
        return lines
    if 3 * sum(_stops_short(*pair, width) and not starts_anew(pair[1]) for pair in pairwise(lines)) >= len(
        breaks
    ):
        return lines
    starts = chain((index for index in range(len(lines)) if index not in breaks), [len(lines)])
    return ["".join(lines[start:end]) for start, end in pairwise(starts)]


def rejoined(lines: list[str]) -> list[list[str]]:
    """Two guesses at the original lines: as if a terminal had wrapped them, and as if an editor had."""
    width = max(map(len, lines), default=0)
    if not _NARROWEST <= width <= _WIDEST or len(lines) > _MOST_COPIED_LINES:
        return []
    by_column, by_word = [[lines[0]]], [[lines[0]]]
    for left, right in pairwise(lines):
        is_full = len(left) + len(right.lstrip().partition(" ")[0]) >= width
        for joined, goes_on in ((by_column, len(left) == width), (by_word, is_full)):
            if goes_on and left and right and not _LINE_OF_A_LOG.match(right):
                joined[-1].append(right)
            else:
                joined.append([right])
    return [list(map(glue.join, joined)) for glue, joined in (("", by_column), (" ", by_word))]


def _stops_short(left: str, right: str, width: int) -> bool:
    """Whether a line ends early because the next word would not fit, which no terminal does."""
    word = right.partition(" ")[0]
    return len(left) < width <= len(left) + min(len(word), _LONGEST_WORD)


def _begin_alike(left: str, right: str) -> bool:
    """Whether two lines look like repeats or table rows, which are equally long without having been
    wrapped."""
    first_cell, other = _FIRST_CELL.match(left), _FIRST_CELL.match(right)
    if first_cell and other and first_cell.end() == other.end():
        return True
    return _DIGIT.sub("0", left[:_NARROWEST]) == _DIGIT.sub("0", right[:_NARROWEST])


def _is_between_words(left: str, right: str) -> bool:
    last, first = _ends(left, right)
    ends_word = left[-1] in ",:" or left[-1].isdigit() or last in _WORDS
    starts_word = bool(_COUNT.match(right)) or right[0] == "{" or first in _WORDS
    return ends_word and starts_word and not (last and first and last + first in _WORDS)
