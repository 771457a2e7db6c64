"""Lines of controllers' and installers' logs: what each says, and about which object."""

import json
import re

from whypending.ingest.decoding.events import subject_kind
from whypending.ingest.readers.signs import Json, as_mapping
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.subjects import NAME, Subject

# The keys that hold a message. Other keys may contain secrets, and a stack trace does not say what went
# wrong.
_TOLD = ("message", "msg", "error", "err", "panic", "cause", "exception", "why")
_TIMES = ("time", "ts", "timestamp", "lastTransitionTime")
_SUBJECT_KINDS = ("Pod", "Workload", "JobSet", "Job", "ProvisioningRequest", "NodeClaim", "NodePool", "Node")
_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
_PAIR = re.compile(rf'(?<![\w.])(\w++)=(?:{_QUOTED}|([^\s"]++))')
_MEMBER = re.compile(r'"(\w++)": ?"((?:[^"\\]++|\\.)*+)')
# zap's console form: the level, perhaps a logger and a caller, the message, and its context as JSON.
_CONSOLE = re.compile(
    r"(?:DEBUG|INFO|WARN|ERROR|DPANIC|PANIC|FATAL|debug|info|warn|error|LEVEL\(-?\d++\)) ++"
    r"(?:[a-z][\w./:-]*+  ++(?!\{)|controller[\w.-]*+ (?!\{)|[\w./@-]++:\d++ ++){0,2}+"
)
_CONTEXT = re.compile(r' \{"[\w.-]++": ?')
_LEVEL = re.compile(r"(?<!\S)(?:DEBUG|INFO|WARN|ERROR) ")
_KLOG = re.compile(rf"{_QUOTED} (?=\w++=)")
_LOGFMT = re.compile(r"(?:time|ts|level)=")
_JSON_ENTRY = re.compile(r'\s*+\{"(?:level|severity|time|ts)": ?')
_SIMULATED = re.compile(
    rf"\bPod (?:([a-z0-9-]++)/)?({NAME}) (?:can't be scheduled on|is unschedulable$)"
    rf"|\bcannot put (?:([a-z0-9-]++)/)?({NAME}) on template-node-for-"
)
_MOST_WRAPPED_LINES = 100
_SHORTEST_WRAPPED = 45
_DECODER = json.JSONDecoder(strict=False)


def parse_entry(line: str) -> Draft | None:
    """A structured line, less any time before it: JSON, zap's console form, klog's or logfmt."""
    if line.startswith("{"):
        return _draft(_object_at(line))
    if (head := _CONSOLE.match(line)) and (context := _CONTEXT.search(line, head.end())):
        rest = line[context.start() + 1 :]
        entry = _object_at(rest) or _members(rest)
        return _from_context(entry | {"message": line[head.end() : context.start()].strip()})
    if head := _KLOG.match(line):
        return _from_context(_pairs(line[head.end() :]) | {"msg": _unescaped(head[1])})
    return _from_context(_pairs(line)) if _LOGFMT.match(line) else None


def unwrapped(lines: list[str], start: int) -> tuple[str, int]:
    """An entry whose JSON was wrapped between words, on one line, and the index after it."""
    line, end = lines[start].rstrip(), min(start + _MOST_WRAPPED_LINES, len(lines))
    for index in range(start + 1, end) if _starts_entry(line) else ():
        following = lines[index].strip()
        if not following or _starts_entry(following) or len(lines[index - 1]) < _SHORTEST_WRAPPED:
            break
        if index == start + 1 and _is_whole(line):
            break
        line = f"{line} {following}"
        if _is_whole(line):
            return line, index + 1
    return lines[start], start + 1


def _starts_entry(line: str) -> bool:
    return bool(_JSON_ENTRY.match(line) or _LEVEL.search(line, 0, _SHORTEST_WRAPPED))


def _is_whole(line: str) -> bool:
    opening = line.endswith("}") and (_JSON_ENTRY.match(line) or _CONTEXT.search(line))
    return bool(opening and _object_at(line[opening.start() :].lstrip()))


def name_simulated_pod(draft: Draft) -> None:
    """Name the pod in cluster-autoscaler's log line about testing a pending pod against a group's template
    node."""
    if found := _SIMULATED.search(draft.message, 0, 1000):
        draft.subject = Subject("Pod", found[1] or found[3], found[2] or found[4])
        draft.component = "cluster-autoscaler"


def _object_at(text: str) -> Json:
    """The JSON object at the start of the text. A stack trace may follow it on the same line."""
    try:
        return as_mapping(_DECODER.raw_decode(text)[0])
    except (ValueError, RecursionError):
        return {}


def _members(text: str) -> Json:
    """The string members of JSON that is cut short."""
    return {key: _unescaped(value) for key, value in reversed(_MEMBER.findall(text))}


def _pairs(text: str) -> Json:
    return {key: bare or _unescaped(quoted) for key, quoted, bare in reversed(_PAIR.findall(text))}


def _unescaped(text: str) -> str:
    return text.replace('\\"', '"').replace("\\n", " ").strip()


def _from_context(entry: Json) -> Draft | None:
    """A draft from a log line's fields.

    Here `reason` is free text, so it joins the message and is not an event's reason.
    """
    reason = entry.pop("reason", None)
    return _draft(entry | {"why": reason})


def _draft(entry: Json) -> Draft | None:
    # JSON can spell a lone surrogate, which is not UTF-8.
    texts = {key: it.encode(errors="replace").decode() for key, it in entry.items() if isinstance(it, str)}
    message = ", ".join(texts[key] for key in _TOLD if texts.get(key))
    if not message:
        return None
    return Draft(
        message,
        texts.get("reason", ""),
        texts.get("type") == "Warning",
        component="karpenter" if "karpenter" in texts.get("controllerGroup", "") else None,
        last=next((texts[key][:60] for key in _TIMES if key in texts), ""),
        subject=_subject(entry),
        is_loose=True,
    )


def _subject(entry: Json) -> Subject:
    """A pod if one is named, and else what the controller was working on."""
    for kind in sorted(_SUBJECT_KINDS, key=lambda it: (it != "Pod", it != entry.get("controllerKind"))):
        about = entry.get(kind) or entry.get(kind.lower())
        if isinstance(about, dict):
            about = f"{about.get('namespace') or ''}/{about.get('name') or ''}"
        # Any program may log a `node` or `job` field, so trust those only in a Kubernetes controller's log.
        if isinstance(about, str) and (kind == "Pod" or "controller" in entry or "commit" in entry):
            namespace, _, name = about.rpartition("/")
            if re.fullmatch(NAME, name) and re.fullmatch(NAME, namespace or name):
                group = entry.get("controllerGroup") if kind == entry.get("controllerKind") else None
                return Subject(
                    subject_kind(kind, f"{group}/" if group else None, ""), namespace or None, name
                )
    return Subject()
