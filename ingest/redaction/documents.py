"""Credentials in printed documents: name and value pairs, XML elements, and a Secret's data."""

import re
from collections.abc import Iterator

from whypending.ingest.redaction import names, values
from whypending.ingest.redaction.values import QUOTE, Span

_IS = rf"(?:{QUOTE})?[ \t]{{0,4}}+(?:=>|[:=])[ \t]{{0,32}}+"
_BETWEEN = r"(?:[\s,]|\\{1,4}[nrt]){1,80}+"
_NAME = rf"(?P<label>name|key){_IS}(?:{QUOTE})?(?P<name>[\w.-]{{1,128}}+)(?:{QUOTE})?"
# JSON, YAML, Go's and Python's dumps, and XML attributes differ only in punctuation.
_NAME_FIRST = rf"(?i){_NAME}{_BETWEEN}(?:{QUOTE})?(?:parameter)?value{_IS}(?:[|>][-+]?\s{{1,80}}+)?"
_VALUE_FIRST = (
    rf"(?i)(?:[{{(]\s{{0,80}}+(?:{QUOTE})?|- |<\w{{1,32}}+ )value{_IS}"
    rf"(?=(?:[^\n{{}}<>]{{1,512}}?){_BETWEEN}(?:{QUOTE})?{_NAME})"
)
# Go prints an EnvVar with no field names, and Python an item of a mapping.
_UNLABELLED = (
    r"\{(?P<name>[A-Z][A-Z0-9_]{1,127}+) (?=[^\s{}][^{}\n]{0,512}? <?nil>?\})"
    rf"|\({QUOTE}(?P<item>[\w.-]{{1,128}}+){QUOTE}, ?(?=b?{QUOTE})"
)
_GO_VALUE = re.compile(r"[^\n{}]{0,512}?(?=[, ]ValueFrom:| <?nil>?\})")
_TAINT_FIELD = re.compile(r"effect|operator", re.IGNORECASE)

_ELEMENT = (
    r"<(?:\w{1,32}+:)?(?:(?:name|key)>(?P<property>[\w.-]{1,128}+)</\w{3,4}>\s{0,80}+<(?:value|string)"
    r"""|\w{1,32}+ (?:name|key)=\\?["'](?P<attribute>[\w.-]{1,128}+)\\?["']"""
    r"|(?P<tag>[\w.-]{1,128}+)(?: [^<>]{0,256}+)?)"
    r">\s{0,80}+(?P<value><!\[CDATA\[[^\n]{0,512}?\]\]>|[^<]++)(?=</)"
)

_SECRET_KIND = rf"kind{_IS}(?:{QUOTE})?Secret\b"
_SECRET_DATA = (
    rf"\b(?:data|stringData){_IS}(?:(?P<inline>\{{[^{{}}]*+\}}?|map\[[^\[\]]*+\]?)"
    r"|\r?\n(?P<indent>[ \t]++)(?P<lines>[^\n]*+(?:\n(?P=indent)[^\n]*+)*+))"
)


def find_pairs(text: str, lower: str) -> Iterator[Span]:
    patterns = (_NAME_FIRST, _VALUE_FIRST) if "value" in lower else ()
    for pattern in map(re.compile, (*patterns, _UNLABELLED)):
        position = 0
        while match := pattern.search(text, position):
            position, name = match.end(), match["name"] or match["item"]
            if not names.secrecy(name) or _is_taint(match):
                continue
            dumped = _GO_VALUE.match(text, position)
            if names.holds_credential(name, dumped[0] if dumped else values.peek(text, position)):
                yield (found := dumped.span() if dumped else values.span(text, position))
                position = found[1]


def _is_taint(match: re.Match[str]) -> bool:
    """Whether the match is a taint or a toleration, which also has a `key` and a `value`."""
    if match.groupdict().get("label", "").lower() != "key":
        return False
    return bool(_TAINT_FIELD.search(match.string, max(match.start() - 32, 0), match.end() + 96))


def find_elements(text: str, lower: str) -> Iterator[Span]:
    for match in re.finditer(_ELEMENT, text):
        if names.holds_credential(match["property"] or match["attribute"] or match["tag"], match["value"]):
            yield match.span("value")


def find_secret_data(text: str, lower: str) -> Iterator[Span]:
    """Everything in a Secret is a credential, whatever its key."""
    if re.search(_SECRET_KIND, text):
        for match in re.finditer(_SECRET_DATA, text):
            yield match.span("inline" if match["inline"] else "lines")
