"""The user's rules file: more patterns for a class, other advice for it, new classes, cause details."""

import dataclasses
import difflib
import re
import string
import tomllib
import warnings
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from whypending.model import user_files
from whypending.model.catalogue import commands
from whypending.model.catalogue.cause_details import CauseDetail, Sign
from whypending.model.catalogue.entries import PLACEHOLDERS, Catalogue, FailureClass, Pattern, Strength
from whypending.model.errors import ConfigError

MAX_BYTES = 1024 * 1024

_SECTIONS = ("classes", "cause_details")
_Owner = Literal["workload", "platform", "provider", "none"]
_Text = Annotated[str, msgspec.Meta(min_length=1)]
_ID = re.compile(r"[a-z][a-z0-9_]{0,62}")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
# Python's engine checks the expressions here; the linear-time one that runs them lacks these.
_BACKTRACKING_GROUP = re.compile(r"\(\?(=|!|<=|<!|>|P=|\(|#)")
_BACKTRACKING_ESCAPE = re.compile(r"\\[0-9ZN]")


class _Pattern(msgspec.Struct, forbid_unknown_fields=True):
    message: _Text | None = None
    reason: _Text | None = None
    unless: _Text | None = None


class _Class(msgspec.Struct, forbid_unknown_fields=True):
    patterns: tuple[_Pattern, ...] = ()
    category: _Text | None = None
    owner: _Owner | None = None
    description: _Text | None = None
    summary: _Text | None = None
    checks: tuple[_Text, ...] | None = None
    fix: _Text | None = None
    advice: _Text | None = None


class _Sign(msgspec.Struct, forbid_unknown_fields=True):
    message: _Text
    unless: _Text | None = None


class _Detail(msgspec.Struct, forbid_unknown_fields=True):
    patterns: tuple[_Sign, ...] = ()
    classes: Annotated[tuple[_Text, ...], msgspec.Meta(min_length=1)] | None = None
    owner: _Owner | None = None
    summary: _Text | None = None
    fix: _Text | None = None


def apply_rules(catalogue: Catalogue, text: str, path: str) -> Catalogue:
    """A new catalogue: `catalogue` with the rules in it. `path` names them in errors."""
    class_tables, detail_tables = _parse_tables(text, path)
    classes, details = dict(catalogue.classes), {}
    for name, table in class_tables.items():
        with _blaming(f"Rules file {path}, class {name!r}"):
            classes[name] = _merge(name, msgspec.convert(table, _Class), catalogue)
    for name, table in detail_tables.items():
        with _blaming(f"Rules file {path}, cause detail {name!r}"):
            details[name] = _merge_detail(name, msgspec.convert(table, _Detail), catalogue, classes)
    # New ones are tried first, and a built-in one keeps its place.
    new = {name: detail for name, detail in details.items() if name not in catalogue.cause_details}
    return Catalogue(classes, catalogue.usual, {**new, **catalogue.cause_details, **details})


@contextmanager
def _blaming(entry: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.ValidationError, ValueError) as error:
        problem = str(error).replace("`$.", "`")
        raise ConfigError(f"{entry}: {problem}.") from None


def read_rules(path: str) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read the rules file {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"Rules file {path} is over the limit of 1 MiB. Check that it is the right file.")
    try:
        return user_files.text_of(data)
    except UnicodeError:
        raise ConfigError(f"Rules file {path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def _parse_tables(text: str, path: str) -> list[dict[str, Any]]:
    try:
        document = user_files.parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"Rules file {path} is not valid TOML: {error}. "
            "Put regular expressions in straight 'single quotes', and remove any Markdown fence."
        ) from None
    for key, value in document.items():
        if key not in _SECTIONS or not isinstance(value, dict):
            raise ConfigError(
                f"Rules file {path}: unexpected {key!r}. Put each class in a [classes.<id>] table, and each "
                "cause detail in a [cause_details.<id>] table."
            )
    return [document.get(section, {}) for section in _SECTIONS]


def _merge_detail(name: str, rule: _Detail, built_in: Catalogue, classes: Container[str]) -> CauseDetail:
    given = {key: value for key, value in msgspec.structs.asdict(rule).items() if value and key != "patterns"}
    if unknown := [each for each in rule.classes or () if each not in classes]:
        raise ValueError(f"there is no class {unknown[0]!r}")
    for pattern in rule.patterns:
        _checked_pattern(_Pattern(pattern.message, unless=pattern.unless))
    signs = tuple(Sign(words=each.message, unless=each.unless, is_users=True) for each in rule.patterns)
    if entry := built_in.cause_details.get(name):
        return dataclasses.replace(entry, **given, signs=(*signs, *entry.signs))
    _check_id(name)
    if missing := [key for key in ("summary", "fix", "patterns") if not getattr(rule, key)]:
        raise ValueError(f"a new cause detail needs {', '.join(missing)}")
    return CauseDetail(id=name, signs=signs, **{"classes": ("node_never_joined", "scale_up_failed"), **given})


def _check_id(name: str) -> None:
    if not _ID.fullmatch(name):
        raise ValueError("an id is made of lower-case letters, digits and underscores")


def _merge(class_id: str, rule: _Class, built_in: Catalogue) -> FailureClass:
    given = {key: value for key, value in msgspec.structs.asdict(rule).items() if value is not None}
    for template in (rule.summary, rule.fix, *(rule.checks or ())):
        _check_template(template or "")
    entry = built_in.classes.get(class_id) or _new_class(class_id, rule, built_in)
    if class_id in built_in.classes and rule.category not in (None, entry.category):
        raise ValueError(f"a built-in class keeps its category, {entry.category!r}")
    given["patterns"] = (*map(_checked_pattern, rule.patterns), *entry.patterns)
    return dataclasses.replace(entry, **given, owner_if={} if rule.owner else entry.owner_if)


def _new_class(class_id: str, rule: _Class, built_in: Catalogue) -> FailureClass:
    _check_id(class_id)
    if not (rule.category and rule.owner and rule.description and rule.patterns):
        missing = [key for key in ("category", "owner", "description", "patterns") if not getattr(rule, key)]
        similar = difflib.get_close_matches(class_id, built_in.classes, n=1, cutoff=0.85)
        hint = f" (or did you mean {similar[0]!r}?)" if similar else ""
        raise ValueError(f"a new class needs {', '.join(missing)}{hint}")
    if rule.category not in built_in.usual:
        raise ValueError(f"category must be one of {', '.join(built_in.usual)}")
    plain_fix = rule.fix if rule.fix and "{" not in rule.fix else None
    advice = rule.advice or plain_fix or "Take the message to the team that owns this class."
    return FailureClass(
        id=class_id,
        category=rule.category,
        owner=rule.owner,
        traits=built_in.usual[rule.category],
        description=rule.description,
        summary=_as_template(rule.description.rstrip(".") + "."),
        checks=(commands.EVENTS,),
        fix=_as_template(advice),
        advice=advice,
    )


def _as_template(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _check_template(template: str) -> None:
    remedy = f"use {', '.join('{' + name + '}' for name in PLACEHOLDERS)}, and double any other brace"
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        raise ValueError(f"unmatched brace in {template!r}; {remedy}") from None
    for _, name, spec, conversion in parts:
        if name is not None and (name not in PLACEHOLDERS or spec or conversion):
            raise ValueError(f"unknown placeholder in {template!r}; {remedy}")


def _checked_pattern(pattern: _Pattern) -> Pattern:
    if not (pattern.message or pattern.reason):
        raise ValueError("a pattern needs a message, a reason or both")
    for expression in filter(None, (pattern.message, pattern.reason, pattern.unless)):
        _check_expression(expression)
    if not pattern.reason and re.search(pattern.message or "", ""):
        raise ValueError(f"{pattern.message!r} matches even an empty message; make it more specific")
    return Pattern(**msgspec.structs.asdict(pattern), strength=Strength.USER)


def _check_expression(expression: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{expression!r} is not a regular expression: {error}") from None
    escapes = "".join(escape for escape in _ESCAPE.findall(expression) if escape != "\\\\")
    if _BACKTRACKING_GROUP.search(_ESCAPE.sub("_", expression)) or _BACKTRACKING_ESCAPE.search(escapes):
        raise ValueError(
            f"{expression!r} uses look-around, a back-reference or other Python-only syntax; "
            "use `unless` to leave messages out"
        )
