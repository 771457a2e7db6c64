"""Reads `COPY ... TO STDOUT`, in both of PostgreSQL's syntaxes, as a query and a format.

DuckDB never sees the COPY. It gets the query alone, which passes the guard like any other.
"""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from whypending.model.text import printable
from whypending.sql.client import statements
from whypending.sql.client.failures import SqlError, State
from whypending.sql.server.columns import BINARY_FORMAT, TEXT_FORMAT

_COPY = re.compile(r"copy\b", re.IGNORECASE)
_NAME = re.compile(r'[^\W\d]\w*|"(?:[^"]|"")+"')
_STRING = re.compile(r"([eE]?)'(.*)'|(\$\w*\$)(.*)\3", re.DOTALL)
_ESCAPE = re.compile(r"''|\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_BOOLEANS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
_OPTIONS = {
    "binary": set(),
    "text": {"delimiter", "null", "header"},
    "csv": {"delimiter", "null", "header", "quote", "escape", "force_quote"},
}
# In the text format, a backslash before one of these has a meaning of its own.
_TAKEN_BY_ESCAPES = "\\.abcdefghijklmnopqrstuvwxyz0123456789"
_LONGEST_NULL = 100
EVERY_COLUMN = "*"


@dataclass(frozen=True, slots=True)
class CopyFormat:
    name: str
    delimiter: str
    null: str
    header: bool
    quote: str
    escape: str
    force_quote: tuple[str, ...]

    @property
    def code(self) -> int:
        return BINARY_FORMAT if self.name == "binary" else TEXT_FORMAT


class Copy(NamedTuple):
    query: str
    format: CopyFormat


def recognise(statement: str) -> Copy | None:
    """None if `statement` is not a COPY. Raises for any COPY but one to the client."""
    if not _COPY.match(statement):
        return None
    words = _Words(statements.tokens(statement)[1:])
    options = {"format": ["binary"]} if words.skip("binary") else {}
    query = _read_query(words) if words.peek() == "(" else _read_relation(words)
    if words.skip("from"):
        message = "The store is read-only here, so COPY cannot load rows. Use `whypending import`."
        raise SqlError(State.READ_ONLY_SQL_TRANSACTION, message)
    words.expect("to")
    if not words.skip("stdout"):
        message = r"COPY cannot write to a file or a program on the server. Use TO STDOUT, or psql's \copy."
        raise SqlError(State.INSUFFICIENT_PRIVILEGE, message)
    words.skip("with")
    for name, values in _read_options(words) if words.peek() == "(" else _read_old_options(words):
        if name in options:
            raise SqlError(State.SYNTAX_ERROR, f"COPY's option {printable(name)} is given twice.")
        options[name] = values
    words.expect("")
    return Copy(query, _format(options))


class _Words:
    """A statement's tokens, read from the left. Past the end, each is empty."""

    def __init__(self, tokens: list[str]) -> None:
        self.rest = tokens[::-1]

    def peek(self) -> str:
        return self.rest[-1].rstrip().lower() if self.rest else ""

    def take(self) -> str:
        if not self.rest:
            raise self.unexpected()
        return self.rest.pop().rstrip()

    def skip(self, word: str) -> bool:
        found = self.peek() == word
        if found and self.rest:
            self.rest.pop()
        return found

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise self.unexpected()

    def names(self, separator: str) -> list[str]:
        """One or more, as they are written."""
        found: list[str] = []
        while not found or self.skip(separator):
            if not _NAME.fullmatch(self.peek()):
                raise self.unexpected()
            found.append(self.take())
        return found

    def unexpected(self) -> SqlError:
        place = f'at "{printable(self.peek()[:40])}"' if self.rest else "at its end"
        message = f"COPY has a syntax error {place}. Write: COPY (query) TO STDOUT (FORMAT csv, HEADER)"
        return SqlError(State.SYNTAX_ERROR, message)


def _read_query(words: _Words) -> str:
    depths = accumulate({"(": 1, ")": -1}.get(token.rstrip(), 0) for token in reversed(words.rest))
    length = next((count for count, depth in enumerate(depths, start=1) if depth == 0), None)
    if length is None:
        raise SqlError(State.SYNTAX_ERROR, "COPY's query has no closing parenthesis.")
    return statements.only_statement("".join([words.rest.pop() for _ in range(length)][1:-1]))


def _read_relation(words: _Words) -> str:
    relation, selected = ".".join(words.names(".")), "*"
    if words.skip("("):
        selected = ", ".join(words.names(","))
        words.expect(")")
    return f"SELECT {selected} FROM {relation}"


def _read_options(words: _Words) -> list[tuple[str, list[str]]]:
    """As in `(FORMAT csv, HEADER, FORCE_QUOTE (pod, team))`."""
    options: list[tuple[str, list[str]]] = []
    while words.skip("," if options else "("):
        name = words.take().lower()
        if words.skip("("):
            options.append((name, words.names(",")))
            words.expect(")")
        else:
            options.append((name, [] if words.peek() in (",", ")") else [words.take()]))
    words.expect(")")
    return options


def _read_old_options(words: _Words) -> list[tuple[str, list[str]]]:
    """As in `CSV HEADER DELIMITER AS ';' FORCE QUOTE pod, team`."""
    options: list[tuple[str, list[str]]] = []
    while words.peek():
        if words.peek() in ("binary", "csv"):
            options.append(("format", [words.take()]))
        elif words.skip("header"):
            options.append(("header", []))
        elif words.skip("force"):
            words.expect("quote")
            options.append(("force_quote", [words.take()] if words.peek() == "*" else words.names(",")))
        elif (name := words.peek()) in ("delimiter", "null", "quote", "escape", "encoding"):
            words.take()
            words.skip("as")
            options.append((name, [words.take()]))
        else:
            raise words.unexpected()
    return options


def _format(options: dict[str, list[str]]) -> CopyFormat:
    def given(option: str, default: str) -> str:
        if len(values := options.get(option, [None])) != 1:
            raise SqlError(State.SYNTAX_ERROR, f"COPY's option {option} takes one value.")
        return default if values[0] is None else _value(values[0])

    if (name := given("format", "text").lower()) not in _OPTIONS:
        raise _invalid(f"COPY has no format {printable(name)} here. Use text, csv or binary.")
    if unknown := sorted(options.keys() - _OPTIONS[name] - {"format", "encoding"}):
        message = f"COPY TO has no option {printable(unknown[0])} in the {name} format."
        raise SqlError(State.FEATURE_NOT_SUPPORTED, message)
    if given("encoding", "utf8").lower().replace("-", "") not in ("utf8", "unicode"):
        raise SqlError(State.FEATURE_NOT_SUPPORTED, "COPY's only encoding here is UTF8.")
    header = "true" if options.get("header") == [] else given("header", "false").lower()
    if header not in _BOOLEANS:
        raise _invalid("COPY's option header is true or false.")
    quote = given("quote", '"')
    result = CopyFormat(
        name=name,
        delimiter=given("delimiter", "," if name == "csv" else "\t"),
        null=given("null", "" if name == "csv" else r"\N"),
        header=_BOOLEANS[header],
        quote=quote,
        escape=given("escape", quote),
        force_quote=tuple(map(_value, options.get("force_quote", []))),
    )
    _check_readable(result)
    return result


def _check_readable(format: CopyFormat) -> None:
    """Refuse delimiters, quotes and null strings with which the output could not be parsed again."""
    marks = {"delimiter": format.delimiter, "quote": format.quote, "escape": format.escape}
    for option, mark in marks.items():
        if len(mark) != 1 or not mark.isascii() or mark in "\r\n":
            raise _invalid(f"COPY's {option} must be one ASCII character, and not a line break.")
    is_csv = format.name == "csv"
    if format.delimiter in (format.quote if is_csv else _TAKEN_BY_ESCAPES):
        raise _invalid(f'COPY\'s delimiter cannot be "{format.delimiter}" in this format.')
    if len(format.null) > _LONGEST_NULL:
        raise _invalid(f"COPY's null can have up to {_LONGEST_NULL} characters.")
    if set(format.null) & {"\r", "\n", format.delimiter, format.quote if is_csv else ""}:
        raise _invalid("COPY's null cannot hold a line break, the delimiter or the quote.")


def _value(token: str) -> str:
    """A string or a name, without its quotes."""
    if (match := _STRING.fullmatch(token)) is None:
        if not (_NAME.fullmatch(token) or token.isdecimal() or token == EVERY_COLUMN):
            raise SqlError(State.SYNTAX_ERROR, f"COPY takes a word or a string, not {printable(token[:40])}.")
        return token[1:-1].replace('""', '"') if token[0] == '"' else token
    if match[3]:
        return match[4]
    return _ESCAPE.sub(_unescape, match[2]) if match[1] else match[2].replace("''", "'")


def _unescape(match: re.Match[str]) -> str:
    octal, byte, code_point, letter = match.groups()
    if octal or byte or code_point:
        character = chr(int(octal, 8) if octal else int(byte or code_point, 16))
        return character.encode(errors="replace").decode()
    return _CONTROLS.get(letter, letter or "'")


def _invalid(message: str) -> SqlError:
    return SqlError(State.INVALID_PARAMETER_VALUE, message)
