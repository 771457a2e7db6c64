"""Reads the settings that writers have saved in a store. Every command uses them as its defaults."""

from collections.abc import Iterator
from contextlib import contextmanager

from whypending.model.errors import StoreError
from whypending.model.settings import Settings, remembered
from whypending.sql.client import Reader, open_reader
from whypending.sql.store import schema

_TEAM_LABEL = "analysis.team_label"
# The label whose value, on a pod or its namespace, is most often the team that the pod was given.
_TEAM_LABEL_IN_USE = """
    WITH labelled AS (
        SELECT cluster, namespace, team, labels
        FROM work.pod_waits JOIN work.pod_lives USING (subject, cluster, namespace)
        WHERE team <> namespace LIMIT 10000
    ), pairs AS (
        SELECT team, unnest(string_split(concat_ws(',', p.labels, n.labels), ',')) AS pair FROM labelled p
        LEFT JOIN work.object_states n
          ON n.kind = 'Namespace' AND n.cluster = p.cluster AND n.name = p.namespace
    )
    SELECT split_part(pair, '=', 1) AS key FROM pairs WHERE split_part(pair, '=', 2) = team
    GROUP BY ALL ORDER BY count(*) DESC, key LIMIT 1
"""


def stored_values(reader: Reader) -> remembered.Values:
    return remembered.from_rows(dict(reader.query("SELECT key, value FROM work.settings").rows))


def recall(reader: Reader, settings: Settings) -> Settings:
    """The settings, with the store's own value for each that was not given."""
    return remembered.applied(settings, stored_values(reader) | remembered.given(settings))


def first_values(reader: Reader) -> remembered.Values:
    """A store of format 1 saved no settings. Its team label can be worked out from its rows."""
    found = reader.query(_TEAM_LABEL_IN_USE).rows
    return {_TEAM_LABEL: found[0][0]} if found else {}


@contextmanager
def same_format_reader(db: str, endpoint: str | None = None, password: str | None = None) -> Iterator[Reader]:
    """A reader for a command that uses private tables, which a writer of another release need not have."""
    with open_reader(db, endpoint, password) as reader:
        [(version,)] = reader.query("SELECT version FROM work.format").rows
        if version != (ours := schema.newest_version()):
            older = "writer" if version < ours else "command"
            raise StoreError(
                f"The writer uses store format {version}, and this command {ours}. Upgrade the {older}."
            )
        yield reader
