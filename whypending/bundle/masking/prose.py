"""Masks a message. Ordinary words, times and amounts are kept, and the rest is masked like a name."""

import re

from whypending.bundle.masking import public_names, vocabulary
from whypending.bundle.masking.names import IPV6_OR_MAC, MARKS, TOKEN, WORD, NameMask, is_public

_END = r"(?![\w-]|\.\w)"
_TIME = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?Z?)?|\d\d:\d\d:\d\d\.\d{1,9}"
_AMOUNT = (
    r"(?:\d{1,5}(?:\.\d{1,9})?(?:h|ms|m|s|µs|ns|d)){1,3}|\d{1,5}\.\d{1,3}|x\d{1,5}"
    r"|\d{1,15}(?:\.\d{1,3})?(?: bytes| ?[KMGT]i?B|[kKMGT]i?|m)"
    r"|(?:requested|used|capacity|available|limit|quantity): \d{1,15}"
)
_PIECE = re.compile(
    # Karpenter writes `taint=key=value`, and the kubelet's reason is `OutOf` and a resource.
    rf"(?P<public>{MARKS}|\btaint=|\bOutOf(?=[a-z])|(?:{_TIME}|{_AMOUNT}){_END})"
    # URLs, ARNs, email addresses, IP and MAC addresses and label keys are masked whole, like names.
    rf"|(?P<name>[a-z][a-z0-9+]{{0,15}}://[^\s\"'<>,)}}\\]++|arn:[^\s\"'<>,)}}\\]++"
    rf"|(?<![\w.+-])[\w.+-]{{1,64}}+@{TOKEN}|{public_names.KEY}|{IPV6_OR_MAC})"
    # Card and telephone numbers.
    r"|(?P<digits>\d{3,4}(?:[ -]\d{2,6}){2,4}(?<![ -]\d\d)(?!\w))"
    rf"|{TOKEN}",
    re.ASCII,
)
_WORD = re.compile(WORD)
_SHORT_NUMBER = re.compile(r"[0-9]{1,5}")

_KINDS = (
    "(?:namespace|pod|node|job|jobset|workload|queue|group|pool|quota|flavor|cluster|project|container|volume"
    "|claim|class|secret|configmap|service|account|user|bucket|image|host|key|label|provisioner|deployment|set)"
)
# The text after these is always a name, even if it is an ordinary word: `secret "`, `taint {`, `image "`.
_ALWAYS_A_NAME = re.compile(
    rf"(?:{_KINDS}s?[ =]\\?[\"']|image \\?\"[^\"\s]*|taints? \{{(?:[^{{}}]*: )?)\Z", re.IGNORECASE
)
_MAYBE_A_NAME = re.compile(rf"(?:[/\"'={{]|=\[|{_KINDS}:? |assigned \S+ to )\Z", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"[A-Za-z]+[^A-Za-z]{1,3}\Z")
_WORD_AFTER = re.compile(r"(?P<slash>/)[A-Za-z]*| [A-Za-z]+")
_LOOK_BACK = 320


class ProseMask:
    def __init__(self, names: NameMask) -> None:
        """`names` must already have masked the records' other fields."""
        self._names = names
        self._own_names = frozenset(names.seen)

    def mask(self, text: str) -> str:
        return _PIECE.sub(self._piece, text)

    def _piece(self, piece: re.Match[str]) -> str:
        text = piece[0]
        if piece["public"]:
            return text
        if piece["digits"]:
            return re.sub(r"\d", "0", text)
        if piece["name"] or self._stands_for_a_name(piece):
            return self._names.mask(text)
        if vocabulary.has_term(text) or is_public(text) or _SHORT_NUMBER.fullmatch(text):
            return text
        if text not in self._own_names:
            if text.isalpha():
                return self._unknown_word(text)
            if vocabulary.is_code(text):
                return _WORD.sub(lambda word: self._part_of_code(word[0]), text)
        return self._names.mask(text)

    def _stands_for_a_name(self, piece: re.Match[str]) -> bool:
        """Whether the word is used as a name here, judging by the text around it.

        A namespace may be called `memory`. It must be masked there, but kept in "Insufficient memory".
        """
        text, start = piece[0], piece.start()
        before = piece.string[max(start - _LOOK_BACK, 0) : start]
        if before.endswith(("'", '"', "{", "/", ": ")) and _ALWAYS_A_NAME.search(before):
            return True
        if text not in self._own_names or text.isdecimal():
            return False
        if not (piece.string.startswith(("/", "="), piece.end()) or _MAYBE_A_NAME.search(before)):
            return False
        previous, following = _WORD_BEFORE.search(before[-32:]), _WORD_AFTER.match(piece.string, piece.end())
        phrases = [previous[0] + text] if previous else []
        if following:
            phrases += [text + following[0], text + "/"] if following["slash"] else [text + following[0]]
        return not any(map(vocabulary.rules_read, phrases))

    def _part_of_code(self, word: str) -> str:
        if vocabulary.has_word(word):
            return word
        return self._unknown_word(word) if word.isalpha() else self._names.mask(word)

    def _unknown_word(self, word: str) -> str:
        """Masks an unknown word.

        `AcmeNotReady` keeps `NotReady`, since patterns match the ends of reasons and conditions.
        """
        parts = vocabulary.parts_of(word)
        if any(len(part) > 3 and vocabulary.has_word(part) for part in parts):
            return "".join(p if vocabulary.has_word(p) else self._names.aliases.letters(p) for p in parts)
        return self._names.aliases.word(word, letters_only=True)
