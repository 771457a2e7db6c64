"""Settings from flags, then `WHYPENDING_*` variables, then `whypending.toml`."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from whypending.model import user_files
from whypending.model.errors import ConfigError
from whypending.model.settings import Settings, keys, remembered
from whypending.model.settings.base import Section
from whypending.model.settings.keys import Key
from whypending.model.settings.report import Price

log = logging.getLogger(__name__)

DEFAULT_FILE = "whypending.toml"
MAX_BYTES = 1024 * 1024

_PREFIX = "WHYPENDING_"
_CONFIG_VARIABLE = f"{_PREFIX}CONFIG"
_PATH_KEY = re.compile(r"db|kubeconfig|rules|\w+_file")
# Kubernetes sets these in every pod for a Service whose name begins with `whypending`.
_SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_[0-9]+_\w+)$")

_HOW_TO_WRITE = 'Write each setting as key = "value", with straight quotes and no Markdown fence.'

Layer = dict[Key, object]


def load_settings(
    config: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, object] | None = None,
    *,
    environment: Mapping[str, str] | None = None,
) -> Settings:
    """Read the settings. `overrides` come first, by dotted key, as in `{"kafka.topic": "pods"}`.

    Without `config`, the file is `WHYPENDING_CONFIG`, or else `whypending.toml` if there is one here.
    A file whose name ends in `.json` holds the same tables as JSON.
    Raises `ConfigError`.
    """
    environment = os.environ if environment is None else environment
    named = config or environment.get(_CONFIG_VARIABLE)
    path = Path(os.path.expanduser(named or DEFAULT_FILE))  # noqa: PTH111 - Path's raises for `~unknown`.
    layers = [
        _from_file(path) if named or path.exists() else {},
        _from_environment(environment),
        _from_overrides(overrides or {}),
    ]
    merged: Layer = {}
    for layer in layers:
        # `db` and `endpoint` both say which store to read, so a `db` with higher priority cancels an
        # `endpoint`.
        if ("db",) in layer:
            merged.pop(("endpoint",), None)
        merged |= layer
    try:
        settings = msgspec.convert(_nested(merged), Settings)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        sources = f"{path} or the {_PREFIX}* variables" if layers[0] else f"the flags or {_PREFIX}* variables"
        raise ConfigError(f"[{place.rstrip('`')}] {problem}. Correct it in {sources}.") from None
    return msgspec.structs.replace(settings, restated_defaults=remembered.restated_defaults(settings, merged))


def variable_name(key: Key) -> str:
    return _PREFIX + "_".join(key).upper()


def _from_file(path: Path) -> Layer:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"Cannot read {path}: {error.strerror}. Check --config or {_CONFIG_VARIABLE}."
        ) from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the 1 MiB that settings may take. Check --config.")
    try:
        text = user_files.text_of(content)
        table = _parse_json(text, path) if path.suffix.lower() == ".json" else user_files.parse_toml(text)
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. {_HOW_TO_WRITE}") from None
    return {
        key: _anchored(key, value, path.parent) for key, value in _checked(table, Settings, (), str(path))
    }


def _parse_json(text: str, path: Path) -> dict[str, Any]:
    """For files that a program writes, as the Helm chart does. A null is a key that is left out."""
    try:
        table = json.loads(text, object_hook=lambda it: {k: v for k, v in it.items() if v is not None})
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}. Correct it, or name a TOML file.") from None
    if not isinstance(table, dict):
        raise ConfigError(f'{path} must hold one JSON object, as in {{"log": {{"level": "debug"}}}}.')
    return table


def _anchored(key: Key, value: object, folder: Path) -> object:
    """Resolves a relative path from the settings file's folder, and not from the current directory."""
    is_path = "://" not in str(value) if key == ("delta", "url") else _PATH_KEY.fullmatch(key[-1])
    if not (value and isinstance(value, str) and is_path):
        return value
    paths = value.split(os.pathsep) if key[-1] == "kubeconfig" else [value]
    return os.pathsep.join(str(folder / os.path.expanduser(path)) for path in paths)  # noqa: PTH111


def _from_environment(environment: Mapping[str, str]) -> Layer:
    known = {variable_name(key): key for key, _ in keys.leaves(Settings)}
    layer: Layer = {}
    for name, text in environment.items():
        if name in known and text:
            layer.update(_checked(_nested({known[name]: text}), Settings, (), name))
        elif name.startswith(_PREFIX) and name not in known and not _SERVICE_LINK.search(name):
            _warn_of_typo(name, [*known, _CONFIG_VARIABLE])
    return layer


def _warn_of_typo(name: str, known: list[str]) -> None:
    """Not an error, since scripts around whypending have variables of their own."""
    short = name.removeprefix(_PREFIX)
    names = [other.removeprefix(_PREFIX) for other in known]
    in_a_section = next((other for other in names if other.partition("_")[2] == short), None)
    if short not in names and (meant := in_a_section or keys.nearest(short, names, 0.75)):
        log.warning("%s is not a setting and is ignored. Did you mean %s%s?", name, _PREFIX, meant)


def _from_overrides(overrides: Mapping[str, object]) -> Layer:
    given = {tuple(name.split(".")): value for name, value in overrides.items() if value is not None}
    return dict(_checked(_nested(given), Settings, (), "Options"))


def _nested(layer: Layer) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for (*tables, name), value in layer.items():
        table = root
        for step in tables:
            table = table.setdefault(step, {})
        table[name] = value
    return root


def _checked(table: object, section: type[Section], above: Key, source: str) -> Iterator[tuple[Key, object]]:
    """Each value in its type. Checking layer by layer lets an error say where the value came from."""
    fields = keys.fields_of(section)
    for name, value in _items(table, above, source):
        key = (*above, name)
        if name not in fields:
            raise ConfigError(f"{source}: there is no setting {'.'.join(key)}. {_suggestion(key, fields)}")
        try:
            if keys.is_section(fields[name]):
                yield from _checked(value, fields[name], key, source)
            elif inner := keys.section_by_name(fields[name]):
                tables = keys.parse_table(value) if isinstance(value, str) else value
                for label, content in _items(tables, key, source):
                    yield from _checked(content, inner, (*key, label), source)
            else:
                if key == ("report", "prices"):
                    _check_prices(keys.parse_table(value) if isinstance(value, str) else value, key, source)
                yield key, keys.convert(name, value, fields[name])
        except ValueError as error:
            raise ConfigError(f"{source}: {'.'.join(key)} is wrong: {error}.") from None


def _check_prices(table: object, above: Key, source: str) -> None:
    """One by one, since msgspec does not say which key of a table is at fault."""
    for name, value in _items(table, above, source):
        key = (*above, name)
        if isinstance(value, dict):
            _check_prices(value, key, source)
            continue
        try:
            keys.convert("price", value, Price)
        except ValueError as error:
            raise ConfigError(f"{source}: {'.'.join(key)} is wrong: {error}.") from None


def _items(table: object, key: Key, source: str) -> list[tuple[str, object]]:
    if not isinstance(table, dict):
        name = ".".join(key)
        raise ConfigError(f"{source}: {name} must be a table. Write [{name}] on a line, and its keys below.")
    return list(table.items())


def _suggestion(key: Key, siblings: Mapping[str, object]) -> str:
    name = key[-1].lower().replace("-", "_")
    elsewhere = {other[-1]: other for other, _ in reversed(list(keys.leaves(Settings)))}
    here = {sibling: (*key[:-1], sibling) for sibling in siblings}
    for candidates, cutoff in ((here, 0.8), (elsewhere, 0.8), (here, 0.5)):
        if meant := keys.nearest(name, candidates, cutoff):
            at_top = len(candidates[meant]) == 1 < len(key)
            return f"Did you mean {'.'.join(candidates[meant])}{', above the first table' * at_top}?"
    return f"The keys there are {', '.join(siblings)}."
