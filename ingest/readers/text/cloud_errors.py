"""A cloud's errors as text: in a table, in a tool's complaint, or in JSON that is cut short."""

import re
from bisect import bisect_right
from contextlib import suppress
from datetime import datetime
from itertools import accumulate

from whypending.ingest.cloud.boot_logs import read_log
from whypending.ingest.cloud.statements import Statement, cloud_error
from whypending.ingest.readers.times import parse_time
from whypending.ingest.redaction import redact
from whypending.model.catalogue import Catalogue, launching
from whypending.model.catalogue.cause_details import in_lower_case, matches
from whypending.model.machines import only_machine
from whypending.model.records import NOTHING_FOUND

# From a long line, keep this many characters before and after the words that matched.
_BEFORE, _AFTER = 300, 900
_SHORTEST_WRAPPED, _MOST_WRAPPED = 60, 6
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)")
# A line that does not continue a wrapped error: a JSON member, a `set -x` trace line, or an empty line.
_SOMETHING_NEW = re.compile(r'\s*+(?:"\w++":|\++ |$)')
_LOG_MEMBER = re.compile(r'"(?:Output|contents)": ?"((?:[^"\\]++|\\.)*+)')
_GROUP = re.compile(
    r'"AutoScalingGroupName": ?"([^"\s]{1,255})"'
    r"|/(?:instanceGroupManagers|virtualMachineScaleSets)/([\w.-]++)"
    r"|scale set ['\"]([\w.-]++)"
)
_START = re.compile(r'"(?:StartTime|eventTime|eventTimestamp|timestamp)": ?"([^"]{1,40})"')
_OF_A_REPLY = re.compile(
    r'"(?:AutoScalingGroupName"|instanceView"|instanceActionDetails"|ProvisioningState/)'
)
_LAUNCH = re.compile(r"launch|runinstances|createfleet|node ?group|autoscaling|scale ?set|vmss")
# Azure's extension errors are followed by shell output, up to the next empty line.
_OF_AN_EXTENSION = re.compile(r"(?i)processing extension|terminated with exit status")


def split_off(
    lines: list[str], catalogue: Catalogue, *, is_a_boot: bool
) -> tuple[list[Statement], list[str]]:
    """The cloud's errors, and the remaining lines.

    In a boot log, an API refusal is a script's and not a launch's.
    """
    text = "\n".join(lines)
    if '"ExitCode"' not in text and (log := _LOG_MEMBER.search(text)):
        machine = only_machine(text[: log.start()])
        return [each._replace(machine=machine) for each in read_log(_unescaped(log[1]), catalogue)], []
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    groups = {"".join(names) for names in _GROUP.findall(text)}
    times = _START.findall(text)
    errors, rest, done = [], [], 0
    for place in _places(in_lower_case(text), catalogue, is_a_boot):
        if (first := bisect_right(starts, place) - 1) < done:
            continue
        # A console does not wrap lines, so in a boot log the next line is unrelated and may hold secrets.
        end = first + 1 if is_a_boot else _end_of_wrapping(lines, first)
        whole = " ".join(lines[first:end])
        errors.append(
            cloud_error(
                None,
                _words(whole, place - starts[first]),
                machine=only_machine(whole),
                group=next(iter(groups)) if len(groups) == 1 else None,
                at=_time([*_ISO_TIME.findall(whole[:40] + whole[-400:]), *times[:1] * (len(times) == 1)]),
            )
        )
        rest += lines[done:first]
        done = _end_of_trace(lines, end) if _OF_AN_EXTENSION.search(whole) else end
    if not errors and _OF_A_REPLY.search(text):
        errors.append(Statement(NOTHING_FOUND, "A part of a cloud's reply was read, and shows no failure."))
    return errors, rest + lines[done:]


def _places(lower: str, catalogue: Catalogue, is_a_boot: bool) -> list[int]:
    places = [found.end() - 1 for words in launching.ERROR_MARKS for found in re.finditer(words, lower)]
    is_of_a_launch = bool(_LAUNCH.search(lower)) and "volume" not in lower
    for detail in () if is_a_boot else catalogue.cause_details.values():
        if not detail.is_in_logs:
            found = matches(detail, lower)
            places += (each.words.start for each in found if is_of_a_launch or not each.sign.is_common)
    return sorted(places)


def _end_of_wrapping(lines: list[str], first: int) -> int:
    end = first + 1
    while end < min(len(lines), first + _MOST_WRAPPED) and not _SOMETHING_NEW.match(lines[end]):
        last = lines[end - 1].rstrip()
        if len(last) < _SHORTEST_WRAPPED or last[-1] in '."}' or _ISO_TIME.search(last[-400:]):
            break
        end += 1
    return end


def _end_of_trace(lines: list[str], end: int) -> int:
    while end < len(lines) and lines[end] and not _OF_AN_EXTENSION.search(lines[end]):
        end += 1
    return end


def _words(line: str, place: int) -> str:
    """The error alone, without the JSON around it."""
    # Redact before cutting, since a credential is recognised by the words before it.
    before = redact(_unescaped(line[:place][-10 * _BEFORE :]))[-_BEFORE:]
    after = _unescaped(line[place : place + _AFTER])
    before = re.split(r'(?i)"\w*(?:message|description)": ?"', before)[-1]
    return (before + re.split(r'" ?(?:,\s*"\w+":|[}\]])', after, maxsplit=1)[0]).strip(' ",')


def _unescaped(text: str) -> str:
    """Remove JSON escapes.

    JSON inside a string is escaped twice or more, and may be cut in the middle of an escape.
    """
    return re.sub(r'\\++(?:([rn])|(["/])|u(00[0-7][0-9a-fA-F])|(t))?', _character, text)


def _character(escape: re.Match[str]) -> str:
    return "\n" if escape[1] else chr(int(escape[3], 16)) if escape[3] else escape[2] or " " * bool(escape[4])


def _time(spellings: list[str]) -> datetime | None:
    with suppress(ValueError):
        return next(filter(None, map(parse_time, spellings)), None)
    return None
