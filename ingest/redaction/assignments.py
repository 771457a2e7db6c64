"""Values that follow a credential's name: `NAME=x`, `"name": "x"`, `--name x` and `name x`."""

import re
from collections.abc import Iterator

from whypending.ingest.redaction import names, values
from whypending.ingest.redaction.names import Secrecy
from whypending.ingest.redaction.values import QUOTE, QUOTE_CHARS, Span

_LONGEST_NAME = 64
_HINT = re.compile("|".join(names.HINTS))
_NAME_CHARS = re.compile(r"[\w.-]*+")
_SIGN = re.compile(
    rf"(?P<assigns>(?:{QUOTE}\]?)?[ \t]{{0,32}}+(?:=>|[:?]?=|:|%3[AD])[ \t]{{0,32}}+)"
    rf"|(?P<next_item>{QUOTE},\s{{0,32}}+(?={QUOTE})|(?:{QUOTE})?\n[ \t]{{0,32}}+- )"
    r"|[ \t]{1,4}+(?=[^\s-])"
)
# YAML's `name: |`, and the lines indented under it.
_BLOCK = re.compile(r"[|>][-+]?\r?\n(?=(?P<indent>[ \t]++))")
_BLOCK_LINES = re.compile(r"(?P<indent>[ \t]++)(?P<lines>[^\n]*+(?:\n(?P=indent)[^\n]*+)*+)")
_TAINT_VALUE = re.compile(r"[\w.-]*:(?:NoSchedule|PreferNoSchedule|NoExecute)\b")
_TAINT_OPENS = re.compile(r"(?:taint|tolerat)[\w()]*:? \[?(?:\{[^{}]*\},? )*\{[\w./-]*$", re.IGNORECASE)
_PROSE = re.compile(r"(?:[a-z]{1,15}|(?:[A-Z][a-z]{1,15}\.?){1,8})[.,:]?")
_PASSWORD = re.compile(r"(?:passw(?:or)?d|passphrase|pwd|pass)$", re.IGNORECASE)


def find(text: str, lower: str) -> Iterator[Span]:
    position = 0
    while hint := _HINT.search(lower, position):
        start, position = _name_around(text, hint.start())
        name = text[start:position]
        if not names.secrecy(name) or not (sign := _SIGN.match(text, position)):
            continue
        if sign["assigns"] and (block := _BLOCK.match(text, sign.end())):
            is_secret = names.holds_credential(name, values.peek(text, block.end("indent")))
            if is_secret and (lines := _BLOCK_LINES.match(text, block.end())):
                yield lines.span("lines")
                position = lines.end()
        elif _is_credential(name, sign, values.peek(text, sign.end()), text[max(start - 160, 0) : start]):
            yield (found := values.span(text, sign.end()))
            # The value may end in the next name, as in `a_token=x,b_token: y`.
            position = max(position, found[1] - _LONGEST_NAME)


def _name_around(text: str, at: int) -> Span:
    before = _NAME_CHARS.match(text[max(at - _LONGEST_NAME, 0) : at][::-1])
    after = _NAME_CHARS.match(text, at)
    assert before and after
    start = at - before.end()
    # In escaped text a name may follow `\n` directly.
    return start + (start < at and text[start - 1 : start] == "\\"), after.end()


def _is_credential(name: str, sign: re.Match[str], value: str, before: str) -> bool:
    if not names.holds_credential(name, value) or _is_taint(value, before):
        return False
    is_certain = names.secrecy(name) is Secrecy.CERTAIN
    if before.endswith("/") and not is_certain:
        # The end of a label's key, or an object's name after its namespace.
        return False
    if not sign["assigns"]:
        if name.startswith("-"):
            return not value.lstrip(QUOTE_CHARS).startswith("-")
        return not sign["next_item"] and is_certain and _follows_in_a_sentence(name, value)
    if ":" not in sign[0] or "=" in sign[0] or value[0] in QUOTE_CHARS:
        return True
    if not is_certain:
        return values.looks_secret(value)
    ends_at = sign.end() + len(value)
    return not _continues_a_sentence(name, sign[0], value, more=sign.string.startswith(" ", ends_at))


def _is_taint(value: str, before: str) -> bool:
    return bool(_TAINT_VALUE.match(value) or ("{" in before and _TAINT_OPENS.search(before)))


def _follows_in_a_sentence(name: str, value: str) -> bool:
    """Whether the word after a name is its credential, as in `password hunter2` but not `secret db2 not
    found`."""
    if _PASSWORD.search(name) and "-" not in name:
        return value[0] in QUOTE_CHARS or values.looks_secret(value)
    if "_" in name:
        return values.looks_secret(value)
    return not name.lower().endswith("secret") and "-" not in name and values.looks_secret(value, 20)


def _continues_a_sentence(name: str, sign: str, value: str, *, more: bool) -> bool:
    """Whether a colon only chains error messages, as in `failed to fetch oauth token: unexpected status`."""
    is_prose, is_password = bool(_PROSE.fullmatch(value)), bool(_PASSWORD.search(name))
    if more:
        return is_prose or (len(value) < 8 and not is_password)
    return is_prose and (sign[0] in QUOTE_CHARS or (name.isalpha() and name.islower() and not is_password))
