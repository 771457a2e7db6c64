"""Applies every kind of redaction to one text, and cuts long ones."""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from whypending.ingest.redaction import assignments, commands, connections, documents, names, tokens, values
from whypending.ingest.redaction.values import MASK, Span

MAX_MESSAGE_CHARS = 8192
MAX_TAIL_CHARS = 4096

_CUT = "..."
_LONGEST_CACHED = 2048
_MOST_ROUNDS = 8
# `str.lower` makes some letters longer, and positions must be the same in both texts.
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

# Takes a text and the same in lower case, and gives what to mask.
_Finder = Callable[[str, str], Iterable[Span]]


def _last_group(pattern: str) -> _Finder:
    """Most runs need few of these patterns, so each is compiled when it is first used."""

    def find(text: str, lower: str) -> Iterator[Span]:
        for match in re.finditer(pattern, text):
            credential = match.lastindex or 0
            if match[credential] != MASK[:-1]:
                yield match.span(credential)

    return find


# Each runs only on text that holds one of its hints.
_FINDERS: tuple[tuple[tuple[str, ...], _Finder], ...] = (
    (("-----",), _last_group(tokens.PEM)),
    (("@",), _last_group(connections.USERINFO)),
    (("@",), _last_group(connections.DSN)),
    (("?", "&", ";", "\\u0026"), _last_group(connections.QUERY)),
    (("hook", "telegram"), _last_group(connections.WEBHOOK)),
    (("bearer", "basic"), _last_group(connections.SCHEME)),
    (("authorization",), _last_group(connections.AUTHORIZATION)),
    (("cookie",), _last_group(connections.COOKIES)),
    (("identified ",), _last_group(connections.SQL_PASSWORD)),
    (commands.HINTS, commands.find),
    (("|",), commands.find_piped),
    (("secret",), documents.find_secret_data),
    (("value", "nil", "('", '("', "(\\"), documents.find_pairs),
    (("</",), documents.find_elements),
    (names.HINTS, assignments.find),
)
_HINTS = tuple(dict.fromkeys(hint for hints, _ in _FINDERS for hint in hints))


def redact(text: str) -> str:
    """The text with each credential replaced by `[redacted]`. Redacting that again changes nothing."""
    return _redact_cached(text) if len(text) <= _LONGEST_CACHED else _redact(text)


def redact_message(text: str) -> str:
    """A message, redacted and cut to `MAX_MESSAGE_CHARS`. Errors wrap their causes, so its end is kept."""
    # This runs for every record, so `redact` is inlined to save a call.
    text = _redact_cached(text) if len(text) <= _LONGEST_CACHED else _redact(text)
    if len(text) <= MAX_MESSAGE_CHARS:
        return text
    return _cut(
        lambda kept: text[: kept - kept // 4] + _CUT + text[len(text) - kept // 4 :], MAX_MESSAGE_CHARS
    )


def redact_tail(text: str) -> str:
    """A log or termination message, redacted and cut to its last `MAX_TAIL_CHARS` characters."""
    text = redact(text)
    if len(text) <= MAX_TAIL_CHARS:
        return text
    return _cut(lambda kept: _CUT + text[len(text) - kept :], MAX_TAIL_CHARS)


def redact_value(key: str, value: str) -> str:
    """The value of a label or annotation, masked whole if its key names a credential."""
    if names.secrecy(key.rpartition("/")[2]) is names.Secrecy.CERTAIN and not values.is_harmless(value):
        return MASK
    return redact_message(value)


def _cut(shortened: Callable[[int], str], limit: int) -> str:
    """Shorten a text and redact it again until it fits.

    A cut word can look like a credential, and its mask is longer.
    """
    kept = limit - len(_CUT)
    while len(text := redact(shortened(kept))) > limit:
        kept = max(kept - max(len(text) - limit, len(MASK)), 0)
    return text


def _redact(text: str) -> str:
    # Masking one credential changes the context of the next, so repeat until nothing changes.
    for _ in range(_MOST_ROUNDS):
        masked = _mask_once(text)
        if masked == text:
            return text
        text = masked
    return MASK


def _mask_once(text: str) -> str:
    """Run every finder on the same text before masking, so that one mask cannot hide a name that another
    needs."""
    lower = _lower(text)
    spans = list(tokens.find(text))
    if present := set(filter(lower.__contains__, _HINTS)):
        for hints, find in _FINDERS:
            if not present.isdisjoint(hints):
                spans += find(text, lower)
    return _with_masks(text, sorted(spans)) if spans else text


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


def _with_masks(text: str, spans: Iterable[Span]) -> str:
    """`spans` are in order, and may overlap."""
    parts, done = [], 0
    for start, end in spans:
        if done <= start < end:
            parts += [text[done:start], MASK]
        if start < end:
            done = max(done, end)
    return "".join([*parts, text[done:]])


_redact_cached = lru_cache(maxsize=8192)(_redact)
