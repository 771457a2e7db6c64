"""Escapes text from a cluster for terminals, Markdown, shell commands and SQL."""

import re
import shlex

# C0 and C1 controls, bidirectional marks, invisible separators and lone surrogates.
_HIDDEN = (
    r"\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e"
    r"\u2060-\u2064\u2066-\u2069\ufeff\ud800-\udfff"
)
_HIDDEN_OR_NEWLINE = re.compile(rf"[\n{_HIDDEN}]")
_HIDDEN_BUT_NEWLINE = re.compile(rf"[{_HIDDEN}]")

_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>|~&$\#]
    | (?<![^\W_])_ | _(?![^\W_])    # between two letters an underscore is not emphasis
    | :(?=//) | (?<=www)\.          # bare addresses would turn into links
    | ^[-+=]
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def printable(text: str, *, keep_newlines: bool = False) -> str:
    """Spell out the characters that would move a terminal's cursor or reorder its text."""
    pattern = _HIDDEN_BUT_NEWLINE if keep_newlines else _HIDDEN_OR_NEWLINE
    return pattern.sub(lambda match: match[0].encode("unicode_escape").decode("ascii"), text)


def escape_markdown(text: str) -> str:
    """Return one line that renders as `text` in a Markdown paragraph, heading or table cell."""
    line = printable(" ".join(text.split()))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def shell_word(text: str) -> str:
    """Return `text` as one shell word that is safe to print and paste. Hidden characters are spelt out."""
    return shlex.quote(printable(text))


def sql_literal(value: object) -> str:
    """Return `value` as a SQL string, for the places that take no parameter."""
    return "'" + str(value).replace("'", "''") + "'"
