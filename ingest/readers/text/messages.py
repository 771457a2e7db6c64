"""Lines outside any table: bare messages, perhaps behind a time or a log's prefix."""

import re
from typing import Any

import msgspec

from whypending.ingest.decoding.events import subject_kind
from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.rows import PLAIN_REASONS
from whypending.ingest.readers.text.subjects import Subject
from whypending.ingest.readers.times import AGE, TIME

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?: ?[AP]M)?"
_STAMP = re.compile(
    rf"[IWEF]\d{{4}} (?P<klog>{_CLOCK}) ++\d++ [\w.-]++:\d++\] "
    rf"|(?:At )?[\[(]?(?:(?P<time>{TIME})|(?:[A-Z][a-z]{{2}} ++\d\d? )?(?P<clock>{_CLOCK}))[\])]?"
    rf"(?: ?[:|-] | ++|:|$) *+(?:std(?:out|err) [FP] )?|(?P<age>{AGE})(?: ago:?|  ) *+"
)
_LEVEL = re.compile(r"\[(Normal|Warning)\]:? *+|(Normal|Warning)(?:: | - | (?=\d)|  ) *+")
_REASON = re.compile(
    r"\[?(Failed(?:Scheduling|Mount|AttachVolume|Create|CreatePodSandBox|ScaleUp|ToScaleUpGroup|Binding)"
    r"|TriggeredScaleUp|NotTriggerScaleUp|ScaledUpGroup|ScaleUpFailed|ScaleUpTimedOut|ProvisioningFailed|BackOff"
    rf"|NodeNotReady|Unschedulable|(?:{PLAIN_REASONS})(?=: |  ))\]?(?::|\s-)? ++"
)
_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
_FIELD = re.compile(rf"(?<![\w.])(\w++)[=:]{_QUOTED}")
_GO_EVENT = re.compile(r"\}\): type: '(\w++)' reason: '([\w ]*+)' ")
_TEST_EVENT = re.compile(r"event for ([\w.-]++): \{([\w./-]*+) ?[\w.-]*+\} (\w++): ")
_POD_PREFIX = re.compile(r"\[pod/([\w.-]++)/[\w.-]++\] ")
# Karpenter's older log ends each line with its context.
_POD_CONTEXT = re.compile(r'"pod": ?"([\w.-]++/[\w.-]++)"\}$')
# Lines of a manifest or of an environment, which may hold secrets and never hold a message.
_SETTING = re.compile(
    r"(?:- )?\"?(?!Error|\S*(?:Error|Exception):)[\w./-]++\"?:(?: ++\S++)?$"
    r"|(?:- )?\"?(?:value|args|command)\"?:|(?:export )?[A-Z][A-Z0-9]*+_[A-Z0-9_]++(?:=|:  )"
    r"|(?!ERROR|FATAL|WARN|INFO|CRITICAL)[A-Z][A-Z0-9]++:  |- ?-\w|(?:#|//) |\S++$"
)
_STATUS_WORD = re.compile(r"(?:Init:)?(?:[A-Z][A-Za-z]{1,40}(?:BackOff|Error|Killed|Pull|Name)|Evicted)\.?")
_COMPONENT = re.compile(
    r"(default-scheduler|cluster-autoscaler|kubelet|karpenter)(?:, [\w.-]++)?:? ++(?=\d|[A-Z]|pod )"
)
_OPENING = re.compile(
    r"\d++/\d++ (?:nodes|tasks)|(?i:pod) (?:didn't trigger|triggered|has unbound)|no nodes available"
    r"|couldn't assign|Failed to |Back-off |Error(?::| creating| from)"
    r"|Scale-up|Successfully |Unable to |MountVolume|Nodes added|Spawn failed"
)


def starts_message(line: str) -> bool:
    """Whether the line begins something, and so is not the rest of a wrapped message."""
    line = line.strip()
    return any(pattern.match(line) for pattern in (_STAMP, _LEVEL, _REASON, _OPENING, _POD_PREFIX))


def has_known_opening(message: str) -> bool:
    return bool(_OPENING.match(message))


def is_setting(line: str) -> bool:
    return bool(_SETTING.match(line)) and not _STATUS_WORD.fullmatch(line)


def strip_stamp(line: str) -> tuple[str, str]:
    """The time at the start of a line, as written, and the rest."""
    when = ""
    # A collector's time can stand before the program's own.
    for _ in range(2):
        if stamp := _STAMP.match(line):
            when = when or stamp["klog"] or stamp["time"] or stamp["clock"] or stamp["age"]
            line = line[stamp.end() :]
    return when, line


def parse_message(line: str) -> Draft | None:
    """The message on a line, or `None` if the line cannot be one."""
    line = line.strip()
    if line.startswith("{") and (draft := _from_json(line)):
        return draft
    if line[:1] == '"' == line[-1:] and line.count('"') == 2:
        line = line[1:-1]
    pod = _POD_PREFIX.match(line)
    when, line = strip_stamp(line[pod.end() if pod else 0 :].removeprefix("* ").removeprefix("\u2022 "))
    draft = _from_logged_event(line) or _from_plain(line)
    if draft:
        draft.last = when
        if pod and not draft.subject.name:
            draft.subject = Subject("Pod", None, pod[1])
        elif not draft.subject.name and (context := _POD_CONTEXT.search(line)):
            draft.subject = _subject("Pod", context[1])
    return draft


def _from_plain(line: str) -> Draft | None:
    if is_setting(line) or not any(map(str.isalpha, line)):
        return None
    level = _LEVEL.match(line)
    reason = _REASON.match(line, level.end() if level else 0)
    source = _COMPONENT.match(line, start.end() if (start := reason or level) else 0)
    draft = Draft(line[start.end() if (start := source or start) else 0 :], reason[1] if reason else "")
    draft.is_loose = True
    draft.warning = bool(level and "Warning" in level[0])
    draft.component = source[1] if source else None
    return draft


def _from_logged_event(line: str) -> Draft | None:
    """An event as a controller or a test framework logs it."""
    if told := _TEST_EVENT.match(line):
        return Draft(line[told.end() :], told[3], component=told[2] or None)
    if '"' not in line:
        return None
    fields = {key.lower(): value.replace('\\"', '"') for key, value in reversed(_FIELD.findall(line))}
    if event := _GO_EVENT.search(line):
        kind = subject_kind(fields.get("kind"), fields.get("apiversion"), event[2])
        subject = Subject(kind, fields.get("namespace") or None, fields.get("name") or None)
        return Draft(line[event.end() :], event[2], event[1] == "Warning", subject=subject)
    if "Event occurred" in line and "message" in fields:
        subject = _subject(fields.get("kind"), fields.get("object", ""))
        return Draft(
            fields["message"], fields.get("reason", ""), fields.get("type") == "Warning", subject=subject
        )
    if "Unable to schedule pod" in line and "err" in fields:
        return Draft(fields["err"], "FailedScheduling", True, subject=_subject("Pod", fields.get("pod", "")))
    return None


def _subject(kind: str | None, reference: str) -> Subject:
    namespace, _, name = reference.rpartition("/")
    return Subject(kind, namespace or None, name) if name else Subject()


def _from_json(line: str) -> Draft | None:
    """A structured log line, such as Karpenter's. Only its message, error, pod and time are kept."""
    try:
        entry = msgspec.json.decode(line, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
    texts = {key: value for key, value in entry.items() if isinstance(value, str)}
    message = ", ".join(texts[key] for key in ("message", "msg", "error", "err") if texts.get(key))
    if not message:
        return None
    pod = entry.get("Pod") or entry.get("pod")
    if isinstance(pod, dict):
        pod = f"{pod.get('namespace') or ''}/{pod.get('name') or ''}"
    when = next((texts[key] for key in ("time", "ts", "timestamp", "lastTransitionTime") if key in texts), "")
    subject = _subject("Pod", pod if isinstance(pod, str) else "")
    return Draft(
        message,
        texts.get("reason", ""),
        texts.get("type") == "Warning",
        last=when[:60],
        subject=subject,
        is_loose=True,
    )
