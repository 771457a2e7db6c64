"""The allow-list for messages: every word that the built-in patterns match on, and those listed in
`words`."""

import re
from collections.abc import Iterator
from dataclasses import astuple
from functools import cache, lru_cache

from whypending.bundle.masking import public_names
from whypending.bundle.masking.words import WORDS
from whypending.model import providers, records
from whypending.model.catalogue import doubts, load_catalogue, signals

_TERM = re.compile(r"[a-z0-9]+(?:[-_.][a-z0-9]+)*")
_SEPARATOR = re.compile(r"[-_.]")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*|.")
_ENDINGS = (
    *((ending, "") for ending in ("s", "es", "ed", "ing", "ly")),
    ("ed", "e"), ("ing", "e"), ("ies", "y"), ("ied", "y"),
)  # fmt: skip
_LIBRARY = re.compile(r"lib[\w-]+\.so\b")
_NUMBERED = re.compile(r"([a-z]{3,})[0-9]{1,2}")

_GROUP_OPENER = re.compile(r"(?<!\\)\(\?(?:P<\w+>|[a-z-]*:)|\(\?[a-z]+\)")
_NOT_LITERAL = re.compile(r"\\[^-./]|\[(?:\\.|[^\]])+\]|\.[*+]|\{[0-9,]+\}|[*+^$]")
_INNERMOST_GROUP = re.compile(r"\(([^()]*)\)(\??)")


def has_term(text: str) -> bool:
    """Whether a word, or a compound such as `scale-up`, is public."""
    return text.lower() in _terms() or has_word(text)


@lru_cache(maxsize=8192)
def has_word(word: str) -> bool:
    """Whether a word is public, or is made of public ones as `FailedScheduling` is."""
    if public_names.WORD.fullmatch(word) or _is_form_of_a_word(word.lower()):
        return True
    parts = parts_of(word)
    # Single letters do not count as parts, or any random string could pass.
    return len(parts) > 1 and all(len(part) > 1 and has_word(part) for part in parts)


def parts_of(word: str) -> list[str]:
    return _PART.findall(word)


def is_code(text: str) -> bool:
    """Whether a compound word is an error code or a program's symbol.

    Objects' names differ in being lower case.
    """
    if text.isupper() or (text != text.lower() and "-" not in text) or _LIBRARY.match(text):
        return True
    return any(text[: separator.start()] in _code_stems() for separator in _SEPARATOR.finditer(text[:64]))


@lru_cache(maxsize=8192)
def rules_read(phrase: str) -> bool:
    """Whether a built-in pattern contains this phrase, as whole words."""
    phrase = phrase.lower()
    return phrase in _rules_text() and bool(
        re.search(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", _rules_text())
    )


def _is_form_of_a_word(word: str) -> bool:
    if word in _words():
        return True
    stems = [word.removesuffix(ending) + lost for ending, lost in _ENDINGS if word.endswith(ending)]
    if numbered := _NUMBERED.fullmatch(word):
        stems.append(numbered[1])
    return any(len(stem) > 2 and stem in _words() for stem in stems)


@cache
def _terms() -> frozenset[str]:
    return frozenset((*_TERM.findall(_rules_text()), *WORDS.split()))


@cache
def _words() -> frozenset[str]:
    return frozenset(word for term in _terms() for word in _SEPARATOR.split(term) if not word.isdecimal())


@cache
def _code_stems() -> frozenset[str]:
    """The prefixes of compound codes in the patterns, such as `no.scale.up`, or `torch` for `torch_`."""
    start = r"(?<![\w.-])(?:[a-z]+[-_.][a-z]+[-_.][a-z]+|[a-z]+(?=_(?!\w)))"
    return frozenset(re.findall(start, _rules_text()))


@cache
def _rules_text() -> str:
    """All the literal text in the built-in patterns, so that a new pattern works on masked bundles with no
    change here."""
    patterns = [pattern for entry in load_catalogue().classes.values() for pattern in entry.patterns]
    modules = (signals, doubts, providers)
    constants = [value for module in modules for name, value in vars(module).items() if name.isupper()]
    constants += [
        records.BOOT_LOG,
        records.CLOUD_ERROR,
        records.NOTHING_FOUND,
        records.NOT_READ,
        records.CLOUD,
    ]
    signs = [sign.words for detail in load_catalogue().cause_details.values() for sign in detail.signs]
    worded = [(each.reason, each.message, each.unless) for each in patterns]
    expressions = set(_strings([constants, worded, signs]))
    return "\n".join(spelling for each in expressions for spelling in _spellings(each)).lower()


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, providers.Provider):
        yield from _strings(astuple(value))
    elif isinstance(value, list | tuple | frozenset | dict):
        # A dictionary gives its keys.
        for item in value:
            yield from _strings(item)


def _spellings(expression: str) -> set[str]:
    """The literal texts of a regular expression: `un(bound|used)` gives `unbound` and `unused`."""
    plain = _GROUP_OPENER.sub(lambda opener: "" if opener[0].endswith(")") else "(", expression)
    plain = re.sub(r"([^)])\?", r"(\1|)", _NOT_LITERAL.sub(" ", plain).replace("\\", ""))
    return {spelling for choice in _choices(plain) for spelling in _expanded(choice)}


def _choices(expression: str) -> list[str]:
    """The expression, split at each `|` that is in no group."""
    choices, depth = [""], 0
    for character in expression:
        depth += (character == "(") - (character == ")")
        if character == "|" and depth == 0:
            choices.append("")
        else:
            choices[-1] += character
    return choices


def _expanded(expression: str) -> set[str]:
    done, waiting = set(), {expression}
    while waiting:
        text = waiting.pop()
        if group := _INNERMOST_GROUP.search(text):
            choices = group[1].split("|") + [""] * bool(group[2])
            waiting |= {text[: group.start()] + choice + text[group.end() :] for choice in choices}
        else:
            done.add(text)
    return done
