"""What chat, issue trackers and CI pages add to text: links around keys, and line numbers."""

import re

# Chat tools mistake a key such as `nvidia.com/gpu` for an address, and turn it into a link.
_KEY = r"[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,12}+(?:[/:=][^\s\[\]<>|()]{0,300}+)?"
_LINK = re.compile(
    rf"\[({_KEY})\]\(https?://[^\s\[\]()]{{1,2000}}+\)|<https?://[^\s<>|]{{1,2000}}+\|({_KEY})>"
    rf"|\[({_KEY})\|https?://[^\s\[\]]{{1,2000}}+\]"
)
_NUMBER = re.compile(r" {0,8}+([1-9]\d{0,6}+)(?=[A-Za-z\s\[$]|$)")
# Leading numbers that are not line numbers, even if they happen to count up: ages, and a verdict's node
# counts.
_COUNTED = re.compile(
    r"(?:[ydhms]|ms)(?![A-Za-z])| (?:node|Insufficient|Too many|max |in backoff|Preempt|No )"
)


def without_links(text: str) -> str:
    return _LINK.sub(lambda link: link[1] or link[2] or link[3], text) if "://" in text else text


def without_line_numbers(lines: list[str]) -> list[str]:
    """Remove leading numbers from each run of lines in which they go up by one."""
    lines, start = list(lines), 0
    while start < len(lines):
        first = _NUMBER.match(lines[start])
        run = _numbered_from(lines, start, int(first[1])) if first else []
        if len(run) > 1:
            lines[start : start + len(run)] = run
        start += len(run) or 1
    return lines


def _numbered_from(lines: list[str], start: int, number: int) -> list[str]:
    run: list[str] = []
    for index in range(start, len(lines)):
        line, expected = lines[index].lstrip(" "), str(number + len(run))
        rest = line[len(expected) :]
        if not line.startswith(expected) or _COUNTED.match(rest):
            break
        run.append(rest.removeprefix("\t"))
    return run
