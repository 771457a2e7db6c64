"""Rows of event tables. Headers get cut off and spaces get squeezed, so cells are told by their shape.

describe        TYPE REASON AGE FROM MESSAGE
get events      [NAMESPACE] AGE TYPE REASON OBJECT [SUBOBJECT SOURCE] MESSAGE [FIRST COUNT NAME]
old describe    FIRST LAST COUNT FROM [SUBOBJECT] TYPE REASON MESSAGE
old get events  [NAMESPACE] LAST FIRST COUNT NAME KIND [SUBOBJECT] TYPE REASON SOURCE MESSAGE
"""

import re

from whypending.ingest.readers.text.drafts import Draft
from whypending.ingest.readers.text.subjects import KIND_NAMES, NAME, Subject, spell_kind
from whypending.ingest.readers.times import AGE, TIME, parse_age

# Single words that are reasons. Any word in camel case may be one too.
PLAIN_REASONS = (
    "Failed|Pulling|Pulled|Created|Started|Killing|Scheduled|Unhealthy|Evicted|Preempted|Nominated"
)

_AGE = rf"(?:{AGE}|<unknown>|<invalid>|<nil>|<none>)"
_SEEN = re.compile(rf"({TIME}|{_AGE})(?: ago)?(?: *+\( ?x(\d{{1,9}}) ++over ++({_AGE})\))?(?: ++|$)")
_TYPE = re.compile(r"(?<![^\s\"'`])(Normal|Warning|NORMAL|WARNING) ++")
_REASON = re.compile(r"([A-Za-z][\w./-]{1,127}(?: [a-z]++){1,3}(?=  )|[A-Za-z][\w./-]{1,127}):?(?: ++|$)")
_SURE_REASON = re.compile(rf"[A-Z]++[a-z]++[A-Z]\w*|{PLAIN_REASONS}|Unschedulable|Pending")
# A row with no Normal or Warning: that column is cut off, or the row is from before events had a type.
_NO_TYPE = re.compile(
    rf"(?:(?P<rest>[a-z]{{1,6}}) ++)?(?=(?:{_SURE_REASON.pattern}) ++{_AGE} )"
    rf"|{_AGE} ++{_AGE} ++\d++ ++\{{[^}}]{{1,300}}\}} ++(?:spec\.\S++ ++)?"
)
_DAMAGED_AGE = re.compile(r"(?:\S{1,12} ++)?\(x(\d{1,9}) over [^)]{0,20}\) ++|<[a-z]++> ++")
_OBJECT = re.compile(rf"([A-Za-z][A-Za-z0-9.-]{{1,100}})/({NAME})(?: ++|$)")
_SUBOBJECT = re.compile(r"(?:spec\.\w++\{[^}]{0,253}\}|implicitly required container \w++)(?: ++|$)")
_HOST = r"(?:, ?[\w.-]++)?"
_SOURCE = re.compile(
    rf"\{{(?P<braced>[\w./-]++) ?[\w.-]*+\}} ++|(?P<spaced>[A-Za-z][\w./-]*+){_HOST},?(?:  ++|$)"
    rf"|(?P<known>kubelet|karpenter|volcano|multus|yunikorn|scheduler"
    rf"|[a-z][a-z0-9.]*+[-/][\w./-]++){_HOST} ++"
)
_COMPONENT_ENDING = re.compile(r"kubelet|karpenter|scheduler|controller|autoscaler|manager|volcano|admission")
_COUNT = re.compile(r"(\d{1,9}|<none>) ++")
_EVENT_SUFFIX = re.compile(r"\.[0-9a-f]{12,16}$")
_HEADINGS = {
    "type": "type",
    "reason": "reason",
    "message": "message",
    "note": "message",
    "msg": "message",
    "created": "last",
    "age": "last",
    "lastseen": "last",
    "time": "last",
    "lasttimestamp": "last",
    "timestamp": "last",
    "firstseen": "first",
    "firsttimestamp": "first",
    "count": "count",
    "from": "source",
    "source": "source",
    "component": "source",
    "namespace": "namespace",
    "object": "object",
    "name": "name",
    "kind": "kind",
    "subobject": "",
    "subobjectpath": "",
}
_MOST_PREFIX = 500


def parse_header(line: str) -> list[str] | None:
    """The meaning of each column, if this is the header of a table of events."""
    if len(line) > 20_000 or "eason" not in line.lower():
        return None
    text = re.sub(r"(last|first) (?=seen|timestamp)", r"\1", line.lower().replace("events:", ""))
    words = [word for word in text.split() if word.strip("-")]
    known = [word for word in words if word in _HEADINGS]
    if "reason" not in words or len(known) < 2 or len(words) - len(known) > len(known) // 3:
        return None
    return [_HEADINGS.get(word, "") for word in words]


def parse_row(line: str, header: list[str] | None = None) -> Draft | None:
    """The event on a line, if it is a row. Its subject holds only what the row itself says."""
    line = line.strip()
    return (header and _by_header(line, header)) or _by_shape(line)


def finish_row(draft: Draft) -> None:
    """Remove the trailing columns of `-o wide` from the message.

    Call it after wrapped lines have been joined.
    """
    parts = draft.message.rsplit(None, 3)
    if (
        len(parts) == 4
        and _SEEN.fullmatch(parts[1])
        and parts[2].isdecimal()
        and _EVENT_SUFFIX.search(parts[3])
    ):
        draft.message, draft.first, draft.count = parts[0], parts[1], int(parts[2][:9])


def _by_header(line: str, header: list[str]) -> Draft | None:
    """Parse a row by its header, for custom columns.

    Every cell must be present and have the expected form.
    """
    cells = re.split(r"  ++", line, maxsplit=len(header) - 1)
    row = dict(zip(header, cells, strict=False))
    if len(cells) != len(header) or "message" not in row or not re.fullmatch(r"[A-Z][\w./-]*", row["reason"]):
        return None
    last, first = (_SEEN.fullmatch(row.get(column, "<none>")) for column in ("last", "first"))
    source = _SOURCE.fullmatch(row.get("source", "none").replace("<none>", "none") + "  ")
    count = _COUNT.fullmatch(row.get("count", "1") + " ")
    if not (last and first and source and count) or row.get("type", "Normal") not in ("Normal", "Warning"):
        return None
    draft = Draft(
        row["message"], row["reason"], row.get("type") == "Warning", first=first[1] if "first" in row else ""
    )
    draft.count = int(count[1]) if count[1].isdecimal() else 1
    draft.component = None if _component(source) == "none" else _component(source)
    _add_seen(draft, last)
    kind, _, name = row.get("object", "").rpartition("/")
    name = name or _EVENT_SUFFIX.sub("", row.get("name", ""))
    if name and not re.fullmatch(NAME, name):
        return None
    if not kind and not row.get("kind") and name in KIND_NAMES:
        kind, name = name, ""
    draft.subject = Subject(_kind(kind or row.get("kind", ""), draft), row.get("namespace"), name or None)
    return draft


def _by_shape(line: str) -> Draft | None:
    found = _TYPE.search(line, 0, _MOST_PREFIX) or _NO_TYPE.match(line)
    if found is None:
        return None
    position = found.end()
    reason = None if _SEEN.match(line, position) else _REASON.match(line, position)
    draft = Draft("", reason[1] if reason else "", (found[1] or "").lower().endswith("g"))
    prefix = line[: found.start() if found.re is _TYPE else position]
    _add_prefix(draft, prefix)
    position = reason.end() if reason else position
    if seen := _SEEN.match(line, position):
        _add_seen(draft, seen)
        position = _take_source(draft, line, seen.end(), is_expected=True)
    elif reason and (damaged := _DAMAGED_AGE.match(line, position)):
        draft.count = int(damaged[1] or 1)
        position = _take_source(draft, line, damaged.end(), is_expected=True)
    elif reason and (_SURE_REASON.fullmatch(draft.reason) or (draft.last and ":" not in draft.last)):
        position = _take_object(draft, line, position)
    else:
        return None
    draft.message = line[position:].removesuffix("`" if prefix.endswith("`") else "")
    return draft


def _take_object(draft: Draft, line: str, position: int) -> int:
    has_source = bool(draft.subject.name)
    word = line[position : position + 40].partition(" ")[0]
    about = _OBJECT.match(line, position)
    # Be careful with unknown kinds: `a/b` could be the message's first word, or a source such as
    # `eks-auto-mode/compute`.
    if about and (spell_kind(about[1]) or (draft.last and not has_source and about[1].isalpha())):
        draft.subject = Subject(_kind(about[1], draft), draft.subject.namespace, about[2])
        position = about.end()
    elif word in KIND_NAMES and line.startswith("  ", position + len(word)):
        draft.subject = Subject(_kind(word, draft), draft.subject.namespace)
        position = len(line) - len(line[position + len(word) :].lstrip())
    if subobject := _SUBOBJECT.match(line, position):
        position = subobject.end()
    return position if draft.component else _take_source(draft, line, position, has_source)


def _take_source(draft: Draft, line: str, position: int, is_expected: bool) -> int:
    source = _SOURCE.match(line, position)
    if source is None:
        return position
    name = _component(source)
    stands_apart = source.end() < len(line) and (is_expected or (source["spaced"] and name[0].islower()))
    if not (stands_apart or source["braced"] or _COMPONENT_ENDING.search(name)):
        return position
    draft.component = name
    return source.end()


def _component(source: re.Match[str]) -> str:
    return source["braced"] or source["spaced"] or source["known"]


def _kind(text: str, draft: Draft) -> str | None:
    return spell_kind(text, draft.reason) or (text[:1].upper() + text[1:]).partition(".")[0] or None


def _add_seen(draft: Draft, seen: re.Match[str]) -> None:
    draft.last = seen[1]
    if seen[2]:
        draft.count, draft.first = int(seen[2]), seen[3]


def _add_prefix(draft: Draft, prefix: str) -> None:
    """The cells before the type. Anything before the first time, bar a namespace, is a log's prefix."""
    starts = (word.start() for word in re.finditer(r"\S+", prefix))
    seen = next(filter(None, (_SEEN.match(prefix, start) for start in starts)), None)
    if seen is None:
        return
    before = prefix[: seen.start()].strip()
    namespace = before if re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", before) else None
    draft.subject = Subject(namespace=namespace)
    _add_seen(draft, seen)
    other = _SEEN.match(prefix, seen.end())
    count = _COUNT.match(prefix, (other or seen).end())
    rest = _SUBOBJECT.sub("", prefix[(count or other or seen).end() :]).strip()
    if other:
        draft.first, draft.last = _in_order(seen[1], other[1])
    if count and count[1].isdecimal():
        draft.count = int(count[1])
    words = rest.split()
    if len(words) == 2 and re.fullmatch(r"[A-Z][A-Za-z]+", words[1]) and re.fullmatch(NAME, words[0]):
        draft.subject = Subject(_kind(words[1], draft), namespace, _EVENT_SUFFIX.sub("", words[0]))
    elif (about := _OBJECT.fullmatch(rest)) and spell_kind(about[1]):
        draft.subject = Subject(_kind(about[1], draft), namespace, about[2])
    elif source := _SOURCE.fullmatch(rest + "  "):
        draft.component = _component(source)


def _in_order(one: str, other: str) -> tuple[str, str]:
    """First and last seen, which the old layouts print either way round."""
    if ":" in one + other:
        return min(one, other), max(one, other)
    age, other_age = parse_age(one), parse_age(other)
    return (one, other) if age is None or (other_age is not None and age >= other_age) else (other, one)
