"""Replaces a bundle's private names, and keeps the relations between them that the engine reads.

A node is tied to its group, and a pod to its Deployment, by the words that their names share. So
names are replaced word by word, and each word always by the same alias.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec

from whypending.explain import private_names
from whypending.model.catalogue import load_catalogue
from whypending.model.records import Record

# These hold Kubernetes' own vocabulary and nobody's names.
_PUBLIC_FIELDS = re.compile(
    r"(.*_)?(kind|reason)|phase|health|scale_up_status|error_code|provider|gpu_resource|resources"
    r"|instance_type|node_image|kubelet_version|resource_version|component"
)
_PROSE_FIELDS = re.compile(r"(.*_)?message|conditions")
_PUBLIC_KEY = (
    rf"(?<![\w.-])(?:[a-z0-9-]+\.)*(?:{private_names.PUBLIC_DOMAINS})/[\w.-]+"
    r"|\b(?:job-name|pod-template-hash|node-type)\b"
)
_ADDRESS = r"(?<![\w.])(?:ip-\d+-\d+-\d+-\d+|\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3})(?!\w|\.\d)"
_PIECE = re.compile(rf"({_PUBLIC_KEY})|({_ADDRESS})|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_WORD = re.compile(r"[A-Za-z0-9]+")
# Words that give a name its form, or name hardware.
_STRUCTURE = re.compile(
    r"gke|gk3|aks|eks|eksctl|grp|vmss\w*|nodegroup|NodeGroup|nvidia|pause|gpu|tpu|spot"
    r"|g?[abhlpvt]\d{1,3}[gs]?|\d{1,7}|[0-9a-f]{4}|[bcdfghjklmnpqrstvwxz2456789]{5}"
)
_HASH = re.compile(r"(?=.*\d)[0-9a-f]{8,}")
_NAME_FOLLOWS = re.compile(r"""(?:[/"'=]|\b(?:namespace|[Pp]od|[Nn]ode|[Jj]ob|Queue|group|quota):? )$""")
_LONGEST_NAME = 24


def masked(records: Sequence[Record]) -> list[Record]:
    mask = _Mask(private_names.find(records))
    return [msgspec.structs.replace(record, **mask.fields(record)) for record in records]


class _Mask:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = {tuple(_WORD.findall(name)) for name in names} - {()}
        self._aliases: dict[str, str] = {}
        self._texts: dict[tuple[str, bool], str] = {}

    def fields(self, record: Record) -> dict[str, Any]:
        return {
            name: self._text(value, bool(_PROSE_FIELDS.fullmatch(name)))
            for name, value in msgspec.structs.asdict(record).items()
            if isinstance(value, str) and not _PUBLIC_FIELDS.fullmatch(name)
        }

    def _text(self, text: str, is_prose: bool) -> str:
        if (text, is_prose) not in self._texts:
            self._texts[text, is_prose] = _PIECE.sub(lambda match: self._piece(match, is_prose), text)
        return self._texts[text, is_prose]

    def _piece(self, match: re.Match[str], is_prose: bool) -> str:
        if match[1]:
            return match[0]
        if match[2]:
            return self._address(match[0])
        words = _WORD.findall(match[0])
        if not self._holds_a_name(words) or (is_prose and _is_only_wording(match, words)):
            return match[0]
        replaced = _WORD.sub(lambda word: self._word(word[0]), match[0])
        # A name such as `gpu-1` has no word to replace. A single public word is left to mean what it means.
        if replaced == match[0] and len(words) > 1 and tuple(words) in self._names:
            return self._alias(match[0], "name{}")
        return replaced

    def _holds_a_name(self, words: list[str]) -> bool:
        return any(
            tuple(words[start:end]) in self._names
            and (end - start == len(words) or not all(map(_STRUCTURE.fullmatch, words[start:end])))
            for start in range(len(words))
            for end in range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1)
        )

    def _word(self, word: str) -> str:
        if _STRUCTURE.fullmatch(word):
            return word
        return self._alias(word, f"{{:0{len(word)}}}" if _HASH.fullmatch(word) else "name{}")

    def _alias(self, private: str, form: str) -> str:
        return self._aliases.setdefault(private, form.format(len(self._aliases) + 1))

    def _address(self, text: str) -> str:
        if text in ("0.0.0.0", "127.0.0.1"):
            return text
        number = int(self._alias(".".join(re.findall(r"\d+", text)), "{}"))
        alias = f"240.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"
        return f"ip-{alias.replace('.', '-')}" if text.startswith("ip-") else alias


def _is_only_wording(match: re.Match[str], words: Sequence[str]) -> bool:
    """A namespace may be called `memory`, and "Insufficient memory" must still read as it did."""
    if not all((word.lower(),) in _vocabulary() for word in words):
        return False
    before, after = match.string[max(match.start() - 12, 0) : match.start()], match.string[match.end() :][:1]
    if (*_WORD.findall(before.lower())[-1:], words[0].lower()) in _vocabulary() and before.endswith(" "):
        return after != "/"
    return not (after == "/" or _NAME_FOLLOWS.search(before))


@cache
def _vocabulary() -> frozenset[tuple[str, ...]]:
    """The words that the rules look for, singly and in pairs."""
    patterns = (pattern for entry in load_catalogue().classes.values() for pattern in entry.patterns)
    texts = " ".join(f"{pattern.message} {pattern.unless}" for pattern in patterns)
    words = re.findall(r"[a-z]+", re.sub(r"\\[a-z]", " ", texts.lower()))
    return frozenset((*zip(words, strict=True), *pairwise(words)))
