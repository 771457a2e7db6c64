"""Everything that programs may rely on. `python -m tests.release.surface` records new names."""

import importlib.util
import inspect
import typing
from pathlib import Path

import click
import msgspec

from whypending import api, simulate
from whypending.cli.root import root
from whypending.dashboards import queries
from whypending.model.catalogue import load_catalogue
from whypending.model.records import Record
from whypending.model.settings.base import INTERNAL_FIELDS
from whypending.sql.store.database import IN_MEMORY, open_database

RECORDED = Path(__file__).with_name("surface.txt")
# What the manual shows outside `whypending.api`.
_SIMULATE = (
    *("Cluster", "CoverageGap", "Episode", "Fleet", "Simulation", "Story", "Truth", "WatchEvent"),
    *("busy_fleet", "clusters", "demo_fleet", "storm", "story_fleet"),
)
_CONSTRUCTED = ("Cluster", "CoverageGap", "Episode", "Fleet", "Simulation", "WatchEvent")
_RUNNABLE = ("whypending", "whypending.dashboards.building")


def current():
    return {
        *_commands(root, "whypending"),
        *_names("api", api, api.__all__),
        *_names("simulate", simulate, _SIMULATE),
        *_names("dashboards.queries", queries, ["Query", "panel_queries"]),
        *(f"story {name}" for name in simulate.STORIES),
        *(f"python -m {name}" for name in _RUNNABLE if importlib.util.find_spec(f"{name}.__main__")),
        *_columns(),
        *_data(),
        *_classes(),
    }


def recorded():
    return set(RECORDED.read_text().splitlines())


def _commands(command, path):
    yield f"command {path}"
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", ())
        for name in parameter.opts + parameter.secondary_opts:
            yield f"flag {path} {name}"
            yield from (f"flag {path} {name}={choice}" for choice in choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _names(prefix, module, names):
    for name in names:
        yield f"{prefix} {name}"
        member = getattr(module, name)
        if inspect.isfunction(member):
            yield from _parameters(f"{prefix} {name}", member)
            continue
        own = {*vars(member), *getattr(member, "__annotations__", ())} - INTERNAL_FIELDS
        yield from (f"{prefix} {name}.{attribute}" for attribute in own if not attribute.startswith("_"))
        if module is simulate and name in _CONSTRUCTED:
            yield from _parameters(f"{prefix} {name}", member)


def _parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        how = "by name" if parameter.kind is parameter.KEYWORD_ONLY else f"at {place}"
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"{name}({parameter.name}) {how}, {need}"


def _columns():
    with open_database(IN_MEMORY, read_only=False) as connection:
        found = connection.execute(
            "SELECT table_name, column_name, data_type FROM duckdb_columns() "
            "WHERE schema_name = 'main' AND NOT internal"
        ).fetchall()
        functions = connection.execute(
            "SELECT function_name FROM duckdb_functions() WHERE schema_name = 'main' AND NOT internal"
        ).fetchall()
    yield from (f"column {table}.{column} {kind}" for table, column, kind in found)
    yield from (f"function {name}" for (name,) in functions)


def _data():
    roots = {
        "finding": api.Finding,
        "report": api.Report,
        "status": api.Status,
        "forecast": api.Forecast,
        "post_mortem": api.PostMortem,
        "setting": api.Settings,
    }
    roots |= {f"record {kind.__struct_config__.tag}": kind for kind in typing.get_args(Record)}
    for name, kind in roots.items():
        yield from (f"{name} {key}" for key in _keys(msgspec.inspect.type_info(kind)))


def _keys(info):
    for field in getattr(info, "fields", ()):
        if field.name in INTERNAL_FIELDS:
            continue
        yield field.encode_name
        yield from (f"{field.encode_name}.{key}" for key in _keys(field.type))
    for inner in (
        *getattr(info, "types", ()),
        getattr(info, "item_type", None),
        getattr(info, "value_type", None),
    ):
        if inner is not None:
            yield from _keys(inner)


def _classes():
    return [f"class {name}" for name in load_catalogue().classes]


if __name__ == "__main__":
    RECORDED.touch()
    RECORDED.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
