"""The settings that a store remembers, and how they combine with those that a command is given."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from whypending.model.settings import Settings

# By dotted key, with values in JSON's types.
Values = dict[str, Any]

_KEYS = {
    "analysis": (
        *("join_deadline_seconds", "ready_deadline_seconds", "gpu_deadline_seconds"),
        *("team_label", "keep_labels", "placeholder_selector", "node_group_label", "rules"),
    ),
    "retention": ("facts_days", "history_days"),
    "report": ("time_zone", "targets", "prices", "currency"),
}
# The keys of `[clusters.NAME]` that only a watcher uses.
_WATCHERS_KEYS = ("context", "provider", "cloud", "cloud_region", "cloud_endpoint")
_DEFAULTS = Settings()
RULES = "analysis.rules"


def restated_defaults(settings: Settings, named: Collection[tuple[str, ...]]) -> frozenset[str]:
    """The remembered keys that the user explicitly set to their default value."""
    tables = {key[:2] for key in named}
    return frozenset(
        f"{section}.{name}"
        for section, name, is_default in _each_key(settings)
        if is_default and (section, name) in tables
    )


def given(settings: Settings) -> Values:
    """What the caller set. The rules file stands as its text, since another machine may not have it."""
    values: Values = {
        f"{section}.{name}": getattr(getattr(settings, section), name)
        for section, name, is_default in _each_key(settings)
        if not is_default or f"{section}.{name}" in settings.restated_defaults
    }
    if path := values.get(RULES):
        from whypending.model.catalogue.rules_file import read_rules

        values[RULES] = read_rules(path)
        # An empty file is more often a failed write than a wish to forget the rules.
        if not values[RULES].strip():
            del values[RULES]
    for cluster, table in settings.clusters.items():
        for name, value in asdict(table).items():
            if value is not None and name not in _WATCHERS_KEYS:
                values[f"clusters.{cluster}.{name}"] = value
    plain: Values = msgspec.to_builtins(values)
    return plain


def applied(settings: Settings, values: Values) -> Settings:
    """The settings with these values in place of their own. Empty text means none."""
    tables = {section: asdict(getattr(settings, section)) for section in _KEYS}
    clusters = {cluster: asdict(table) for cluster, table in settings.clusters.items()}
    for key, value in values.items():
        section, _, rest = key.partition(".")
        if section == "clusters":
            cluster, _, name = rest.rpartition(".")
            clusters.setdefault(cluster, {})[name] = value
        elif section in tables:
            tables[section]["rules_text" if key == RULES else rest] = None if value == "" else value
    # One may be remembered and the other newly given, so make sure that history is kept at least as long as
    # facts.
    retention = tables["retention"]
    retention["history_days"] = max(retention["history_days"], retention["facts_days"])
    changed = msgspec.convert(msgspec.to_builtins({**tables, "clusters": clusters}), Settings)
    return replace(settings, **{name: getattr(changed, name) for name in (*_KEYS, "clusters")})


def to_rows(values: Values) -> dict[str, str]:
    return {key: msgspec.json.encode(value).decode() for key, value in values.items()}


def from_rows(rows: Mapping[str, str]) -> Values:
    return {key: msgspec.json.decode(text) for key, text in rows.items()}


def _each_key(settings: Settings) -> Iterator[tuple[str, str, bool]]:
    for section, names in _KEYS.items():
        for name in names:
            ours, usual = (getattr(getattr(each, section), name) for each in (settings, _DEFAULTS))
            yield section, name, ours == usual
