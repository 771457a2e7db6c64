"""Finds the stretches of a paste that are JSON, YAML, the autoscaler's status or a traceback.

Each function returns the index after the stretch that starts at `start`, or `start` if there is none.
"""

import re
from collections.abc import Callable

from whypending.ingest.readers.jsons import LOG_END
from whypending.ingest.readers.text.cleaning import FENCE, straighten
from whypending.ingest.readers.text.messages import strip_stamp
from whypending.ingest.readers.text.sections import block_limit, indent_of, is_elision
from whypending.ingest.readers.text.subjects import parse_command

LOG_START = re.compile(r"==== START logs for (?:container \S+ of pod )?([\w.-]+)/([\w.-]+)")

_JSON_START = re.compile(r'\s*+(?:\{\s*+(?:"|$)|\[\s*+(?:\{\s*+(?:"|$)|$))')
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
YAML_START = re.compile(
    r'\s*+(?:---\s*$|(?:- )?"?(?:apiVersion|kind|metadata|items|spec|status|conditions'
    r"|containerStatuses|state|lastState|insertId|jsonPayload"
    r"|action|count|message|reason|lastProbeTime|lastTransitionTime|data|type|object|involvedObject|eventTime"
    r"|firstTimestamp|phase|terminated|waiting|containers|env|admission|admissionChecks"
    r'|initContainerStatuses|containerID|exitCode|lastHeartbeatTime|observedGeneration)"?:(?:\s|$))'
)
_YAML_LINE = re.compile(r'\s*+(?:---|#|-(?:\s|$)|"?[a-z][\w./-]*+"?:(?:\s|$)|[\]}],?\s*$)')
_STATUS_START = re.compile(
    r"\s*+(?:Cluster-autoscaler status at|Cluster-wide:|NodeGroups:|Health: ++\w++ \(ready"
    r"|(?:autoscalerStatus|clusterWide|nodeGroups):|time: \"?\d{4}-\d\d-\d\d \d\d:)"
)
_STATUS_LINE = re.compile(
    r"\s*+(?:(?:Cluster-wide|NodeGroups|Name|Health|ScaleUp|ScaleDown|Last\w++Time|time|message):|Initializing)"
)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):")
_RANK = re.compile(r"\[(?:rank|default)\d++\]: ?")


def _run(lines: list[str], start: int, belongs: Callable[[str], object]) -> int:
    end, limit = start + 1, block_limit(lines, start)
    while end < limit and (not lines[end].strip() or (lines[end] != FENCE and belongs(lines[end]))):
        end += 1
    return end


def json_end(lines: list[str], start: int) -> int:
    if not _JSON_START.match(straighten(lines[start][:200])):
        return start
    depth = 0
    for index in range(start, len(lines)):
        line = lines[index]
        if line == FENCE or (index > start and parse_command(line)):
            return index
        bare = _JSON_STRING.sub("", line if '"' in line else straighten(line))
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            return index + 1
    return len(lines)


def yaml_end(lines: list[str], start: int, is_row: Callable[[str], object]) -> int:
    if not YAML_START.match(lines[start]):
        return start
    margin = indent_of(lines[start])
    end = start + 1
    in_quotes = _opens_quote(lines[start])
    while end < len(lines) and lines[end] != FENCE:
        line = lines[end]
        is_yaml = _YAML_LINE.match(line) or is_elision(line)
        if line.strip() and not is_yaml and ((indent_of(line) <= margin and not in_quotes) or is_row(line)):
            break
        if line.lstrip().startswith("#") and parse_command(line):
            break
        # If the indentation is lost, only an unclosed quote shows that a message continues on the next line.
        in_quotes = _opens_quote(line) or (
            in_quotes and bool(line.strip()) and not line.rstrip().endswith("'")
        )
        end += 1
    return end


def _opens_quote(line: str) -> bool:
    return ": '" in line and line.count("'") % 2 == 1


def starts_status(line: str) -> bool:
    return bool(_STATUS_START.match(line))


def status_end(lines: list[str], start: int) -> int:
    following = next((line for line in lines[start + 1 : start + 3] if line.strip()), "")
    is_group = lines[start].lstrip().startswith("Name:") and following.lstrip().startswith("Health:")
    if not (is_group or starts_status(lines[start])):
        return start
    margin = indent_of(lines[start])
    return _run(
        lines,
        start,
        lambda line: (
            _STATUS_LINE.match(line)
            or _YAML_LINE.match(line)
            or ((indent_of(line) > margin + 2 or "=" in line or "+0000" in line) and not line.startswith("="))
        ),
    )


def log_end(lines: list[str], start: int) -> int:
    ends = (index + 1 for index in range(start + 1, len(lines)) if LOG_END in lines[index])
    return next(ends, len(lines))


def log_text(line: str) -> str:
    """A log line without its timestamp and its `[rank0]:` prefix."""
    text = strip_stamp(line)[1] if not line[:1].isspace() else line
    rank = _RANK.match(text)
    return text[rank.end() :] if rank else text


def traceback_end(lines: list[str], start: int) -> int:
    """A Python traceback runs through its frames to the line that names the exception."""
    if not _TRACEBACK.search(lines[start], 0, 300):
        return start
    after_frame = False
    for index in range(start + 1, limit := block_limit(lines, start)):
        text = log_text(lines[index]).strip()
        if lines[index] == FENCE or _TRACEBACK.search(text, 0, 300) or parse_command(lines[index]):
            return index
        is_exception = re.match(r"[\w.]++(?:: |$)", text) and re.match(
            r"[\w.]*(?:Error|Exception|Exit|Interrupt)", text[:200]
        )
        if is_exception or not (
            after_frame
            or not text
            or text.startswith(("File ", "^", "~", "[Prev", "..."))
            or lines[index][:1].isspace()
        ):
            return index + 1
        after_frame = text.startswith("File ") or (after_frame and not text)
    return limit
