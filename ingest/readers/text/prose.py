"""Separates a person's own sentences from a machine's output. Only the output is evidence."""

import re

# Words that only a person writes. No machine's message has one of these as a separate word.
_PERSONAL = re.compile(
    r"(?<![^\s(])(?:I(?=(?:'(?:m|ve|d|ll))? [a-z])|(?i:i(?= (?:am|have|had|see|get|got|think|tried)\b)"
    r"|i'm|i've|my|we've|we're|hi|hey|hello(?=,| all| team| everyone)|thanks|thank you|thx|cheers"
    r"|anyone|anybody|someone|somebody|folks|guys|btw|fyi|afaik|imo"
    r"|any (?:ideas?|help|clues?|thoughts|suggestions?)"
    r"|yesterday|last (?:night|week|time)|this (?:morning|afternoon)|colleague|(?:can|could) you)"
    r"(?=[,.!?:;)]*+(?:\s|$)))"
)
# Conversational words. A machine's message may have one or two, but rarely more.
_CHATTY_WORDS = """
    about actually ago again also anymore apparently before but days definitely earlier either even ever
    fine first fixed getting got guess happened happening happens here however instead issue it it's its
    just keep keeps know later like look looked looks lot maybe me much never nothing now obviously once our
    perhaps plenty pretty probably problem really related said saw say says see seeing seem seemed seems
    seen shows since so something sometimes still stuck sure that's then there there's these they thing
    think this though thought today too tried unrelated us used very we weird were what why worked works
"""
_CHATTY = frozenset(_CHATTY_WORDS.split())
# A state named inside a sentence, as in "it got OOMKilled". A machine prints these as a field or a clause.
_MENTION = re.compile(
    r"\b(?:an?|the|not|no|is|was|were|been|being|got|gets?|getting|in|into|with|of|to|about|or|than|like|says?)"
    r" [\"'`]?(?:OOM[kK]illed|\w{1,20}BackOff|ErrImagePull|Evicted|Pending|NotReady|FailedScheduling"
    r"|Insufficient [a-z])"
)
_MACHINE_MARKS = re.compile(
    r"\w=\S|[{}\[\]]|\w(?:Error|Exception|Warning)\b|\b(?:ERROR|WARN|WARNING|INFO|FATAL|DEBUG)\b|\w\(s\)"
    r"|\.(?:go|py|cc|cpp):\d|\d/\d++ (?:nodes|tasks)|^(?:Error|error|Failed|failed|Unable|Back-off)\b"
    r"|\b(?:error|failed|forbidden|denied|[Mm]essage|[Rr]eason):|^[A-Z]\w++ failed\."
)
_QUOTED = re.compile(r'"([^"]{1,8000}+)"|`([^`]{1,8000}+)`')
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++(?=[A-Za-z])")
_PASTED_MESSAGE = re.compile(
    r"(?<![\d/])\d{1,6}/\d{1,6} (?:nodes are available|tasks in gang)"
    r"|pod (?:didn't trigger|triggered) scale-up"
    r"|(?<![\w.])[\w.]{1,60}(?:Error|Exception): |\bFailed to [a-z]++ |\bError(?: creating)?: |MountVolume\."
    r"|(?:(?<=[Tt]his error )|(?<=following error )|(?<=error message ))(?=[A-Z][a-z]++ [a-z])"
)
_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z']*+(?=[,.!?:;]*+(?:\s|$))")
_LEAST_QUOTED_WORDS = 4
# Look only at this many characters, since the start of a text shows who wrote it.
_LOOKED_AT = 600


def is_prose(text: str) -> bool:
    if is_personal(text):
        return True
    text = text[:_LOOKED_AT].strip()
    own = _QUOTED.sub('""', text)
    chatty = len(_CHATTY.intersection(map(str.lower, _WORD.findall(own))))
    return chatty + 2 * is_mention(text) + 2 * own.endswith("?") >= 3 and not has_marks(own)


def is_mention(text: str) -> bool:
    """Whether a sentence mentions a state in passing.

    With no other output beside it, it may be a tool's report.
    """
    return bool(_MENTION.search(text, 0, _LOOKED_AT)) and not has_marks(text)


def is_personal(text: str) -> bool:
    """Whether a personal word, such as "I" or "thanks", comes before any sign of a machine's output."""
    if not _PERSONAL.search(text, 0, _LOOKED_AT):
        return False
    own = _QUOTED.sub('""', text[:_LOOKED_AT].strip())
    word = _PERSONAL.search(own)
    return bool(word and not has_marks(own[: word.start()]))


def has_marks(text: str) -> bool:
    return bool(_MACHINE_MARKS.search(text))


def machine_part(text: str, *, is_beside_output: bool) -> str:
    """The text without a person's words around it. Empty if it is all theirs."""
    if is_prose(text) or (is_beside_output and is_mention(text)):
        text = _pasted_within(text)
    return without_remark(text)


def without_remark(message: str) -> str:
    """A message without what a person wrote after it."""
    if _PERSONAL.search(message):
        ends = list(_SENTENCE_END.finditer(message))
        for end, following in zip(ends, [*(each.start() for each in ends[1:]), len(message)], strict=False):
            sentence = message[end.end() : following]
            if is_personal(sentence):
                return message[: end.start()]
    return message


def _pasted_within(text: str) -> str:
    """The whole message quoted inside a person's sentence, or nothing. A few quoted words are not enough."""
    opening = _PASTED_MESSAGE.search(text)
    if opening:
        quote, rest = text[opening.start() - 1 : opening.start()], text[opening.start() :]
        return rest.rpartition(quote)[0] or rest if quote in ('"', "`") else rest
    quoted = (match[1] or match[2] for match in _QUOTED.finditer(text))
    candidates = (*quoted, text.partition(": ")[2])
    return next((it for it in candidates if len(it.split()) >= _LEAST_QUOTED_WORDS and not is_prose(it)), "")
