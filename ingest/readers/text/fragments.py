"""The messages in a piece of YAML or JSON that is too damaged or too partial to be an object."""

import re

from whypending.ingest.decoding.yamls import YamlLoader
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.sections import indent_of

_MEMBER = re.compile(r"\s*+(- ++)?\"?([a-z][\w./-]*+)\"?:(?: ++(.*)|$)")
_LOGGED = re.compile(r'"(?:message|msg|error|err|panic)": ?"((?:[^"\\]++|\\.)*+)')
_BLOCK_MARKS = ("|", "|-", "|+", ">", ">-")
# Words that can begin a wrapped line of a message and be followed by a colon, but are not keys.
_NOT_KEYS = frozenset({"preemption", "available", "error", "scale-up", "failed", "forbidden", "desc"})
_FAILED_STATES = frozenset({"OOMKilled", "ImagePullBackOff", "ErrImagePull", "CrashLoopBackOff", "Evicted"})


def salvage(lines: list[str]) -> list[Draft]:
    """A draft for each `message`, with the `reason` beside it. No other value is read."""
    members: list[tuple[str, list[str]]] = []
    # The indentation of the `message: |` key while we are inside its block, whose lines may look like keys.
    block_indent: int | None = None
    for line in lines:
        member = _MEMBER.match(line)
        if block_indent is not None and indent_of(line) > block_indent:
            members[-1][1].append(line.strip())
            continue
        is_block = member and member[2] == "message" and (member[3] or "").strip() in _BLOCK_MARKS
        block_indent = member.start(2) if member and is_block else None
        if line.lstrip().startswith(('{"level"', '{"error"')):
            # A line of a log that a terminal has cut short.
            members += [("", []), ("message", [f'"{", ".join(_LOGGED.findall(line))}"']), ("", [])]
        elif member and member[2] not in _NOT_KEYS:
            if member[1]:
                members.append(("", []))
            members.append((member[2], [member[3] or ""]))
        elif line.strip(" ,") in ("{", "}", "]", "---", ""):
            members.append(("", []))
        elif members:
            members[-1][1].append(line.strip())
    values = [(key, _scalar(parts) if key in ("message", "note", "reason") else "") for key, parts in members]
    drafts: list[Draft] = []
    for index, (key, value) in enumerate(values):
        beside = [*values[index + 1 : index + 2], *values[max(index - 1, 0) : index]]
        if key in ("message", "note") and value:
            drafts.append(Draft(value, next((text for name, text in beside if name == "reason"), "")))
        elif key == "reason" and value in _FAILED_STATES and not dict(beside).get("message"):
            drafts.append(Draft(value, value))
    for draft in drafts:
        # With a reason beside it, it is an object's condition or state.
        draft.is_loose = not draft.reason
    return drafts


def parts_of(lines: list[str]) -> list[object]:
    """The values in YAML that starts deep inside an object.

    Each decrease in indentation begins a new value.
    """
    runs: list[list[str]] = []
    margin, is_list = 0, False
    for line in filter(str.strip, lines):
        indent, is_item = indent_of(line), line.lstrip().startswith("- ")
        is_closing = line.strip(" ,") in ("}", "]")
        if not runs or indent < margin or (indent == margin and is_list and not is_item):
            runs.append([])
            margin, is_list = indent, is_item
        # A fragment of JSON parses as YAML once the commas between its members are removed.
        is_member = indent == margin and (is_closing or line.lstrip().startswith('"'))
        runs[-1].append(line[margin:].rstrip().removesuffix("," if is_member else ""))
    values = (YamlLoader().load("\n".join(run)).value for run in runs)
    return [part for value in values for part in (value if isinstance(value, list) else [value])]


def _scalar(parts: list[str]) -> str:
    text = " ".join(parts[1:] if parts[0].strip() in _BLOCK_MARKS else parts).strip()
    if text.startswith("'"):
        return text[1:].removesuffix("'").replace("''", "'")
    if text.startswith('"'):
        return text[1:].removesuffix(",").removesuffix('"').replace('\\"', '"').replace("\\u003e", ">")
    return text
