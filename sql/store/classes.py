"""Keeps `work.failure_classes` in step with the catalogue, so that views can ask what a class does."""

import duckdb
import msgspec

from whypending.model.catalogue import Catalogue, load_catalogue

_TEXTS = ("category", "owner", "description", "advice")
_TRAITS = (
    *("is_fault", "refuses_creation", "precedence", "interruption"),
    *("incident", "is_incident_of_group", "is_routine_on_nodes", "is_mended_in_spec", "is_ordinary"),
)
_COLUMNS = ", ".join(("failure_class", *_TEXTS, *_TRAITS))
# One JSON text is far quicker to pass than hundreds of parameters.
_REPLACE = f"""
    DELETE FROM work.failure_classes;
    INSERT INTO work.failure_classes ({_COLUMNS})
    SELECT {", ".join(f"entry[{at + 1}]" for at in range(1 + len(_TEXTS) + len(_TRAITS)))}
    FROM (SELECT unnest(from_json($1, '[["VARCHAR"]]')) AS entry)
"""


def publish(connection: duckdb.DuckDBPyConnection, catalogue: Catalogue | None = None) -> bool:
    """Store the catalogue's classes, and give every stored class its traits. Returns whether any changed.

    A class that the catalogue lacks stays, since history may name it, and behaves as its category does.
    Call it in a transaction.
    """
    stored = connection.execute(f"SELECT {_COLUMNS} FROM work.failure_classes").fetchall()
    texts = {name: rest[: len(_TEXTS)] for name, *rest in stored}
    for entry in catalogue.classes.values() if catalogue else ():
        texts[entry.id] = [getattr(entry, name) for name in _TEXTS]
    known, rows = catalogue or load_catalogue(), []
    for name, (category, *rest) in texts.items():
        traits = known.classes[name].traits if name in known.classes else known.usual[category]
        rows.append((name, category, *rest, *(getattr(traits, trait) for trait in _TRAITS)))
    if set(rows) == set(stored):
        return False
    connection.execute(_REPLACE, [msgspec.json.encode(rows).decode()])
    return True


def have_traits(connection: duckdb.DuckDBPyConnection) -> bool:
    return not connection.execute("SELECT 1 FROM work.failure_classes WHERE is_fault IS NULL").fetchall()
