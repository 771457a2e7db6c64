"""Undoes what terminals, chat and Markdown do to text."""

import html
import re

from whypending.ingest.readers.text.decorations import without_line_numbers, without_links
from whypending.ingest.readers.text.tabs import TabbedLine
from whypending.ingest.readers.times import AGE

# Marks where a Markdown code fence was. No block or message continues across it.
FENCE = "```"

_ESCAPES = re.compile(
    r"\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|(?:\x1b|\^\[|\ufffd|\u241b)\[[0-9;?]{0,30}[A-Za-z]"
)
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u201e", '\'\'"""')
_CURLY = re.compile("[\u2018\u2019\u201c\u201d\u201e]")
_NEWLINES = re.compile("\r*+\n|\r++|[\u2028\u2029]")
_QUOTE_MARKS = re.compile(r" {0,3}(?:> ?)++(?![-+]$)")
_FENCE = re.compile(
    r" *+(?:`{3,}+|~{3,}+)(?:[\w-]{1,12}$)?| *+(?:</?(?:pre|code|details)>|\{(?:code|noformat)\})++"
)
_BOX = "\u2502\u2503"
_CI_STAMP = re.compile(r"\[?\d{4}-\d\d-\d\dT[\d:.]++Z\]? ")
_DESCRIBE_HEADING = re.compile(r"(?:Name|Events|Containers):(?:\s|$)")
_RUN_ON_ROW = re.compile(rf"(?<=\S) ++(?=(?:Normal|Warning) ++[A-Z]\w++ ++(?:{AGE}|<unknown>|<invalid>) )")
_RUN_ON_START = re.compile(
    r" *+(?:Events: ++)?(?:Type ++Reason|Normal|Warning|----)\b|.{0,200}?Message ++-{3}"
)


def straighten(text: str) -> str:
    return text if text.isascii() or not _CURLY.search(text) else text.translate(_STRAIGHT)


def clean(text: str) -> list[str]:
    """The lines of a paste. Curly quotes stay, since they may be data within JSON or YAML."""
    text = _SPACES.sub(" ", _INVISIBLE.sub("", _ESCAPES.sub("", text)))
    if "&" in text and '"' not in text and "<" not in text:
        text = re.sub(r"&(?:lt|gt|quot|amp|apos|nbsp|#3[49]|#x27);", lambda m: html.unescape(m[0]), text)
    if _is_one_escaped_string(text):
        text = text.strip().strip('"').replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')
    if not re.search(r"^  \S", text, re.MULTILINE):
        # An editor has turned each level of indentation into a tab.
        text = re.sub(r"^\t++", lambda tabs: "  " * len(tabs[0]), text, flags=re.MULTILINE)
    numbered = _NEWLINES.split(without_links(text))
    lines = [part for line in without_line_numbers(numbered) for part in _clean_line(line)]
    return [part for line in _without_stamps(lines) for part in _split_run_on(line)]


def _is_one_escaped_string(text: str) -> bool:
    is_json = text.lstrip().startswith(("{", "["))
    return (
        "\n" not in text.strip()
        and not is_json
        and bool(re.search(r"\\n(?:Events|Namespace):|\\n  Type ", text))
    )


def _clean_line(line: str) -> list[str]:
    if marks := _QUOTE_MARKS.match(line):
        line = line[marks.end() :]
    if "\t" in line:
        line = _without_tabs(line)
    bare = line.strip()
    if not bare:
        return [""]
    if fence := _FENCE.match(line):
        rest = line[fence.end() :].rstrip().removesuffix(FENCE)
        return [FENCE, rest] if rest.strip() else [FENCE]
    if bare.endswith(FENCE):
        return [line.rstrip().removesuffix(FENCE), FENCE]
    if bare[0] in _BOX:
        return [line.replace(bare[0], "", 1).rstrip(_BOX + " ").replace(bare[0], "  ")]
    if bare[0] == "|" == bare[-1] or (bare.count(" | ") >= 3 and not bare.startswith("Replicas:")):
        return ["  ".join(cell.strip() for cell in bare.strip("|").split("|"))]
    for mark in ("`", "**"):
        if bare.count(mark) <= 2 and (
            bare.startswith(mark) or (bare.endswith(mark) and bare.count(mark) == 1)
        ):
            line = line.replace(mark, "")
    return [line]


def _without_tabs(line: str) -> str:
    body = line.lstrip()
    indent = line[: len(line) - len(body)]
    # Columns are separated by two spaces, so replace a tab with two. Expanding it might give only one.
    expanded = indent.expandtabs() + re.sub(r"\t++", "  ", body)
    return TabbedLine.of(expanded, indent) if "\t" in indent else expanded


def _without_stamps(lines: list[str]) -> list[str]:
    """Remove the timestamp that a CI log puts before each line of `describe` output."""
    stamps = [_CI_STAMP.match(line) for line in lines]
    if not any(stamp and _DESCRIBE_HEADING.match(stamp.string, stamp.end()) for stamp in stamps):
        return lines
    return [line[stamp.end() :] if stamp else line for line, stamp in zip(lines, stamps, strict=True)]


def _split_run_on(line: str) -> list[str]:
    """Split a table back into rows. Outside a code block, Markdown joins them all into one line."""
    return _RUN_ON_ROW.split(line) if len(line) > 80 and _RUN_ON_START.match(line) else [line]
