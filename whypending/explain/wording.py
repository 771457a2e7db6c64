"""Numbers, lists and times as they read in a sentence."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from whypending.explain.findings import Finding

_ASIDES = re.compile(
    r"(?<=\.) (?:no new claims to deallocate,|still not schedulable,|preemption: (?:0/|not eligible)).*"
    r"|(?<=\.) not found$"
    r"|https://\S{1,200}/instanceGroups/"
    r"|https://aka\.ms/\S{40,}"
)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], limit: int = 5, last: str = "and", total: int | None = None) -> str:
    """`a, b and c`, without repeats and with at most `limit` names.

    Given `total`, it reads only `limit` names.
    """
    shown = list(dict.fromkeys(names) if total is None else islice(names, limit))
    if (total := total or len(shown)) > limit:
        shown[limit:] = [f"{total - limit:,} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def named(noun: str, names: Iterable[str], limit: int = 5, total: int | None = None) -> str:
    """`node a`, or `nodes a and b`."""
    if total is None:
        total = len(names := dict.fromkeys(names))
    return f"{noun}{'' if total == 1 else 's'} {listed(names, limit, total=total)}"


def largest_units(seconds: float) -> list[tuple[int, str]]:
    """At most two neighbouring units, as kubectl gives an age."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    day, hour = divmod(hours, 24)
    units = [(day, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    first = next((place for place, (amount, _) in enumerate(units) if amount), 3)
    return [each for each in units[first : first + 2] if each[0]] or [(0, "s")]


def duration(seconds: float) -> str:
    return "".join(f"{amount}{unit}" for amount, unit in largest_units(seconds))


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


def timing(changed_at: datetime, gap_started_at: datetime | None, since: datetime | None) -> str:
    """When a change was made, relative to a problem that began at `since`."""
    if gap_started_at:
        return f"during the gap {gap_started_at:%H:%M}-{changed_at:%H:%M}"
    lead = (since - changed_at).total_seconds() if since else 0
    return f"{duration(lead)} before" if lead >= 1 else f"at {changed_at:%H:%M:%S}"


def phases(finding: Finding) -> str:
    """The time spent in each phase. Empty if it was all scheduling, which the total wait already shows."""
    seconds = {
        "queue": finding.queue_seconds,
        "scheduling": finding.scheduling_seconds,
        "provisioning": finding.provisioning_seconds,
        "start-up": finding.startup_seconds,
    }
    parts = {word: duration(length) for word, length in seconds.items() if length and length >= 1}
    return "" if parts.keys() <= {"scheduling"} else ", ".join(map(" ".join, parts.items()))


def memory(size: float) -> str:
    return f"{round(size / 2**30, 1):g}Gi" if size >= 2**30 else f"{size / 2**20:.0f}Mi"


def shortened(text: str, limit: int) -> str:
    """The text as one line of limited length.

    The middle is cut, since a wrapped error ends with its cause.
    """
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit // 2]} ... {line[-limit // 2 :]}"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def gist(message: str, limit: int) -> str:
    """A message without the scheduler's asides on claims and preemption, or the URL around a group's name."""
    return shortened(_ASIDES.sub("", message), limit)


def says(speaker: str, message: str | None) -> str | None:
    """A sentence that quotes a message, if there is one."""
    line = gist(message or "", 480).rstrip(". ")
    return f"{speaker}: {line}." if line else None


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def group_name(group: str) -> str:
    """The group's short name. GKE names a node group by its URL."""
    return group.rpartition("/")[2] if "://" in group or "/zones/" in group else group


def kind_name(kind: str | None) -> str:
    """The kind without its API group.

    Empty for ConfigMap, which is only where the autoscaler attaches its events.
    """
    return "" if kind in (None, "ConfigMap") else str(kind).partition(".")[0]


def search(pattern: str, texts: Iterable[str]) -> str | None:
    """The first group that matches, in the first text that matches."""
    for text in texts:
        if match := re.search(pattern, text):
            return next((group for group in match.groups() if group), None)
    return None
