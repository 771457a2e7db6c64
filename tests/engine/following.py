"""Many timelines in one store, followed live minute by minute and held to an import of the same records."""

from dataclasses import dataclass, field

from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, minute
from tests.replay.comparing import contents, differences
from whypending.explain import Query, explain
from whypending.model.catalogue import load_catalogue
from whypending.model.records import Heartbeat
from whypending.sql.client import reader_on
from whypending.writer.analyzer import Analyzer

FIRST_MINUTE = -600


@dataclass
class Clusters:
    """Each is a function that writes a timeline. `kinds` are watched throughout, unless it says otherwise."""

    end: int
    kinds: tuple[str, ...] = ("Pod", "Node", "Event")
    timelines: dict[str, Timeline] = field(default_factory=dict)

    def add(self, write, name=None):
        timeline = Timeline(name or write.__name__.replace("_", "-"), watched=True)
        timeline.is_watching = lambda kind, at: True
        write(timeline)
        self.timelines[timeline.cluster] = timeline
        return timeline.cluster

    def each(self, variants):
        """For a function that takes a second argument. Gives each variant's cluster, by its key."""
        return lambda write: {
            key: self.add(
                lambda timeline, value=value: write(timeline, value),
                f"{write.__name__.replace('_', '-')}-{n}",
            )
            for n, (key, value) in enumerate(variants.items())
        }

    def followed(self):
        batches = [
            self._batch(since, until)
            for since, until in zip([FIRST_MINUTE, *range(self.end)], range(self.end + 1), strict=True)
        ]
        with Analyzer.open(SETTINGS) as live, loaded([it for batch in batches for it in batch]) as imported:
            for batch in batches:
                live.apply(batch)
                while live.upkeep():
                    pass
            found = differences(contents(live), contents(imported), "an import")
            assert not found, "\n".join(map(str, found))
            yield Store(live)

    def _batch(self, since, until):
        batch = []
        for cluster, timeline in self.timelines.items():
            batch += [
                record
                for record in timeline.records
                if (since == FIRST_MINUTE or record.seen_at > minute(since))
                and record.seen_at <= minute(until)
            ]
            batch += [
                Heartbeat(cluster=cluster, kind=kind, started_at=minute(since), ended_at=minute(until))
                for kind in self.kinds
                if timeline.is_watching(kind, until)
            ]
        return batch


class Store:
    def __init__(self, analyzer):
        self._connection = analyzer.connection
        self._findings = explain(reader_on(self._connection), load_catalogue(), Query(include_ended=True))

    def rows(self, cluster, columns, table, where="true"):
        sql = f"SELECT {columns} FROM {table} WHERE cluster = $1 AND ({where}) ORDER BY ALL"
        return self._connection.execute(sql, [cluster]).fetchall()

    def findings(self, cluster):
        return [each for each in self._findings if each.cluster == cluster]

    def finding(self, cluster, name):
        (found,) = [each for each in self.findings(cluster) if name in (each.name, each.workload)]
        return found
