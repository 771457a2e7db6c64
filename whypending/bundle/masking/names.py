"""Masks a name, label, image, URL or any other text that a user chose."""

import re

from whypending.bundle.masking import public_names, vocabulary
from whypending.bundle.masking.aliases import Aliases
from whypending.ingest.redaction import MASK

# Letters and digits, and whatever is not ASCII apart from spaces and punctuation.
WORD = r"[A-Za-z0-9\u00a1-\u1fff\u2070-\U0010ffff]++"
# A name such as `web-0` or `db.example.com`.
TOKEN = rf"{WORD}(?:[-_.]{WORD})*+"
# Left as they are: the redaction marker, and the escapes in packed pairs and quoted text.
MARKS = rf"{re.escape(MASK)}|%2C|%3D|\\[nt]"

_HEX = "[0-9A-Fa-f]"
_GROUPS = rf"{_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{0,6}}"
IPV6_OR_MAC = (
    rf"(?<![A-Za-z0-9])(?:(?P<mac>{_HEX}{{2}}(?::{_HEX}{{2}}){{5}}(?!:{_HEX}))"
    rf"|(?P<ipv6>(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}|{_GROUPS}::(?:{_GROUPS})?|::{_GROUPS}))(?!\w|\.[0-9])"
)
_PIECE = re.compile(
    rf"(?P<key>{public_names.KEY})|(?P<public>{MARKS}|{public_names.PHRASE})|{IPV6_OR_MAC}"
    rf"|(?P<uuid>{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}})(?![A-Za-z0-9])"
    r"|(?P<ipv4>[0-9]{1,3}(?P<dot>[-._])(?:[0-9]{1,3}(?P=dot)){2}[0-9]{1,3})(?![A-Za-z0-9])"
    rf"|{WORD}"
)
# Node images are numbered by date, or by their Ubuntu release.
_RELEASE = re.compile(r"20[0-9]{2}(?:[01][0-9](?:[0-3][0-9])?)?|[0-9]{2}04gen[12](?:arm64)?containerd")
_WORD = re.compile(WORD)
_TOKEN = re.compile(TOKEN)


class NameMask:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        # Every name and word that `mask` has replaced.
        self.seen: set[str] = set()
        self._masked: dict[str, str] = {}

    def mask(self, text: str) -> str:
        if text not in self._masked:
            self._masked[text] = _PIECE.sub(self._name_piece, text)
            self.seen |= set(_TOKEN.findall(text)) - set(_TOKEN.findall(self._masked[text]))
        return self._masked[text]

    def mask_unknown_words(self, text: str) -> str:
        """For text written by Kubernetes or a cloud, such as a version.

        Words in the vocabulary are kept too.
        """
        return _PIECE.sub(lambda piece: self._piece(piece) or self._unless_known(piece[0]), text)

    def _name_piece(self, piece: re.Match[str]) -> str:
        if replaced := self._piece(piece):
            return replaced
        self.seen.add(piece[0])
        return self.aliases.word(piece[0])

    def _piece(self, piece: re.Match[str]) -> str | None:
        """The replacement for a key, an address or a public word. None for any other word."""
        text = piece[0]
        match piece.lastgroup:
            case "key":
                # A user can make up a key under a public domain, so its unknown words are still masked.
                return _WORD.sub(lambda word: self._unless_known(word[0]), text)
            case "uuid":
                return self.aliases.uuid(text)
            case "ipv4":
                return self.aliases.ipv4(text)
            case "ipv6":
                return self.aliases.ipv6(text)
            case "mac":
                return self.aliases.mac(text)
        return text if piece["public"] or public_names.WORD.fullmatch(text) else None

    def _unless_known(self, word: str) -> str:
        return word if vocabulary.has_word(word) or _RELEASE.fullmatch(word) else self.aliases.word(word)


def is_public(name: str) -> bool:
    return all(piece["public"] or public_names.WORD.fullmatch(piece[0]) for piece in _PIECE.finditer(name))
