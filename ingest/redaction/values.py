"""Where a value ends, and whether it looks like a credential by itself."""

import re

MASK = "[redacted]"
# The start and end of some text to mask.
Span = tuple[int, int]

# A quote mark, with the backslashes that it gains each time its text is quoted again.
QUOTE = r"""\\{0,7}+["']"""
QUOTE_CHARS = "\\\"'`"

_LONGEST_JUDGED = 256
_ENCLOSED = re.compile(
    # Python writes b'x' and SecretStr('x').
    r"(?:b|[A-Za-z]{1,16}\()?"
    r"""(?:"(?:[^"\\\n]|\\.){0,4096}+"|'(?:[^'\\\n]|\\.){0,4096}+'|`[^`\n]{0,4096}+`"""
    r"""|(?P<escaped>\\{1,7}+["'])[^\n]{0,4096}?(?<!\\)(?P=escaped))"""
    r"|(?:\[\]\w{1,8})?\{[^{}\n\"':]{1,512}+\}(?![\w.])|\[[^\[\]\n]{1,512}+\](?![\w.])"
)
# `&` and `;` may be part of a password, unless another setting or another command follows.
_BARE = re.compile(
    rf"""(?:{QUOTE})?(?:[^\s"'&;\\]|\\(?![\\"'n]|u0026)|(?<=[^\s=:])[&;](?![\w .-]{{1,32}}=|[\s&"']|$))++"""
)
_CLOSERS = ")]},"
_HARMLESS = re.compile(
    r"(?i:true|false|null|none|nil|<nil>|yes|no|enabled|disabled|)(?:,\w+:.*)?|\(\*[\w.]+\).*|\{(?:\}.*)?"
)
_OBJECT_NAME = re.compile(r"[a-z0-9]{1,19}(?:[-./:][a-z0-9]{1,19})+|[\w.-]+\.[a-z]+/[\w.-]+|[./~]\S*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORDS = re.compile(r"(?:[A-Z]{0,5}[a-z]{2,15}+[-_.:]?|[A-Z]{2,15}+[-_.:]?)++")
_LETTER = re.compile(r"[A-Za-z]")


def peek(text: str, start: int) -> str:
    """The value that begins at `start`, with its quotes. A long bare one is cut; `span` gives all of it."""
    match = _ENCLOSED.match(text, start) or _BARE.match(text, start, start + _LONGEST_JUDGED)
    return match[0] if match else ""


def span(text: str, start: int) -> Span:
    """The whole value that begins at `start`, without the brackets that close around it."""
    if match := _ENCLOSED.match(text, start):
        return match.span()
    match = _BARE.match(text, start)
    return start, start + len(match[0].rstrip(_CLOSERS) if match else "")


def plain(value: str) -> str:
    return value.rstrip(_CLOSERS).strip(QUOTE_CHARS)


def is_harmless(value: str) -> bool:
    """Whether a value is empty, a switch, a Go pointer, or masked already."""
    return value.lstrip(QUOTE_CHARS).startswith(MASK) or bool(_HARMLESS.fullmatch(plain(value)))


def looks_secret(value: str, shortest: int = 7) -> bool:
    """Whether a value is neither words, a number, a path nor the name of an object."""
    value = plain(value.partition(",")[0]).rstrip(".:")
    if len(value) < shortest or " " in value or not _LETTER.search(value):
        return False
    return bool(_UUID.fullmatch(value)) or not (_WORDS.fullmatch(value) or _OBJECT_NAME.fullmatch(value))
