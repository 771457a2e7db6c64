"""Gives each private word, number, uid and address an alias of the same shape.

The engine recognises a cloud's names by their shape: a hash of eight hex digits in a node group's id,
four characters at the end of a GKE node's name, five at the end of a NodeClaim's.
"""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address

# With no vowels, an alias cannot spell a word that a rule looks for.
_LETTERS = "bcdfghjkmqrtvwxz"
_LONG_NUMBER = re.compile(r"(?<![0-9])[0-9]{4,}")
_SUFFIX = re.compile(r"-([a-z0-9]{4,5})(?![\w-])")
_HASH = re.compile(r"[0-9a-f]{8,}")
# Both ranges are reserved, so an alias is never a real address.
_FIRST_IPV4 = IPv4Address("240.0.0.0")
_FIRST_IPV6 = IPv6Address("2001:db8::")


class Aliases:
    def __init__(self, texts: Iterable[str]) -> None:
        """`texts` must hold all the text that will be masked."""
        everything = "\n".join(texts)
        self._suffixes = set(_SUFFIX.findall(everything))
        # Numbers keep their order, for resource versions and for an affinity's `Gt` and `Lt`.
        numbers = sorted(set(_LONG_NUMBER.findall(everything)), key=lambda n: (len(n.lstrip("0")), n))
        self._words = {number: str(1000 + rank).zfill(len(number)) for rank, number in enumerate(numbers)}
        self._taken: set[str] = set()
        self._serials: dict[str, dict[str, int]] = {}

    def word(self, word: str, *, letters_only: bool = False) -> str:
        """The word's alias.

        `letters_only` asks for one with no digits, for patterns that expect only letters there. It has an
        effect only the first time that a word is seen.
        """
        if word not in self._words:
            spellings: tuple[str, ...] = ()
            if word != word.lower():
                # Clouds write one name in different cases, so the aliases must be equal when case is ignored.
                # They must still differ, or `Prod` would start to match `prod`.
                lower = self.word(word.lower(), letters_only=letters_only)
                spellings = (lower.capitalize(), lower.upper())
            free = (spelling for spelling in spellings if spelling not in self._taken)
            self._words[word] = next(free, None) or self._new_word(word, letters_only)
            self._taken.add(self._words[word])
        return self._words[word]

    def letters(self, word: str) -> str:
        """An alias for one part of a word such as `AcmeNotReady`."""
        return "Word" + _spelled(self._serial("word", word.lower()), _LETTERS, 2)

    def uuid(self, uuid: str) -> str:
        return f"{self._serial('uuid', uuid.lower()):08}-0000-0000-0000-000000000000"

    def ipv4(self, address: str) -> str:
        """The alias has the separators of the original, as in the node name `ip-10-0-0-1`."""
        separator = address.lstrip("0123456789")[0]
        alias = _FIRST_IPV4 + self._serial("ipv4", address.replace(separator, "."))
        return str(alias).replace(".", separator)

    def ipv6(self, address: str) -> str:
        return str(_FIRST_IPV6 + self._serial("ipv6", address.lower()))

    def mac(self, address: str) -> str:
        return (b"\x02" + self._serial("mac", address.lower()).to_bytes(5)).hex(":")

    def _new_word(self, word: str, letters_only: bool) -> str:
        if _HASH.fullmatch(word):
            return f"f{self._serial('hash', word):0{len(word) - 1}}"
        if word in self._suffixes:
            return "z" + _spelled(self._serial("suffix", word), "0123456789" + _LETTERS, len(word) - 1)
        if letters_only:
            return "word" + _spelled(self._serial("word", word), _LETTERS, 2)
        # At least two digits, so that the alias is too long to be mistaken for a generated suffix.
        return f"name{self._serial('name', word):02}"

    def _serial(self, sort: str, private: str) -> int:
        serials = self._serials.setdefault(sort, {})
        return serials.setdefault(private, len(serials) + 1)


def _spelled(number: int, digits: str, width: int) -> str:
    spelled = ""
    while number or len(spelled) < width:
        number, digit = divmod(number, len(digits))
        spelled = digits[digit] + spelled
    return spelled
