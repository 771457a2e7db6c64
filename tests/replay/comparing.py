"""Replays batches, and compares every public relation with an import of the same records and a rebuild."""

from collections import Counter
from dataclasses import dataclass

from tests.replay.batches import LAST_BEATS_SECONDS
from whypending.model.settings import AnalysisSettings, Settings
from whypending.simulate import TEAM_LABEL
from whypending.writer.analyzer import Analyzer

_PUBLIC = """
    SELECT view_name, list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)
    FROM duckdb_views() v JOIN duckdb_columns() c ON c.table_oid = v.view_oid
    WHERE v.database_name = current_database() AND v.schema_name = 'main' GROUP BY ALL
"""
_NAMING = ("kind", "name", "pod", "workload", "failure_class", "root_cause", "node_pool", "node_group")


@dataclass(frozen=True)
class Difference:
    """The rows that only one side has. `cluster` is None in a relation that sums over clusters."""

    against: str
    relation: str
    cluster: str | None
    replayed: list[dict]
    other: list[dict]

    def __str__(self):
        rows = [*self.replayed, *self.other]
        varying = {name for name in rows[0] if len({row[name] for row in rows}) > 1}
        shown = {*varying, *_NAMING} if self.replayed and self.other else set(rows[0])
        lines = [f"{self.cluster or 'all clusters'}: {self.relation}, against {self.against}"]
        for side, its_rows in (("replay", self.replayed), ("other ", self.other)):
            for row in its_rows:
                cells = (f"{name}={value}" for name, value in row.items() if name in shown)
                lines.append(f"  {side} {' '.join(cells)}")
        return "\n".join(lines)


def replay(batches, deadline_seconds, moments):
    """The tables at the end, and all differences: then, and at this many moments on the way.

    A wake-up that is missed shows only on the way, since the next record for its subject makes up for it.
    """
    deadlines = {f"{name}_deadline_seconds": deadline_seconds for name in ("join", "ready", "gpu")}
    settings = Settings(db=":memory:", analysis=AnalysisSettings(team_label=TEAM_LABEL, **deadlines))
    paced = len(batches) - len(LAST_BEATS_SECONDS)
    stops = {paced * (number + 1) // moments for number in range(moments)} | {len(batches)}
    found = []
    with Analyzer.open(settings) as live:
        for count, batch in enumerate(batches, 1):
            live.apply(batch)
            while live.upkeep():
                pass
            if count in stops:
                replayed = contents(live)
                with Analyzer.open(settings) as bulk:
                    bulk.load([[record for batch in batches[:count] for record in batch]])
                    against = f"an import of {count} of {len(batches)} batches"
                    found += differences(replayed, contents(bulk), against)
        live.start_rebuild()
        live.catch_up()
        return replayed, found + differences(replayed, contents(live), "a rebuild")


def contents(analyzer):
    """Each relation's rows, as pairs of column and text. Sums may differ in their last digits."""
    tables = {}
    for name, columns, kinds in analyzer.connection.execute(_PUBLIC).fetchall():
        texts = (
            f"printf('%.9g', \"{column}\")" if kind == "DOUBLE" else f'"{column}"::VARCHAR'
            for column, kind in zip(columns, kinds, strict=True)
        )
        rows = analyzer.connection.execute(f"SELECT {', '.join(texts)} FROM {name}").fetchall()
        tables[name] = Counter(tuple(zip(columns, row, strict=True)) for row in rows)
    return tables


def differences(replayed, other, against):
    found = []
    for relation in replayed:
        sides = [
            [dict(row) for row in sorted((ours[relation] - theirs[relation]).elements(), key=str)]
            for ours, theirs in ((replayed, other), (other, replayed))
        ]
        for cluster in dict.fromkeys(row.get("cluster") for rows in sides for row in rows):
            own = ([row for row in rows if row.get("cluster") == cluster] for rows in sides)
            found.append(Difference(against, relation, cluster, *own))
    return found
