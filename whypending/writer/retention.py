"""Which retention a store may apply, and what would go under it. Nothing here changes the store."""

from dataclasses import dataclass

from whypending.model.settings import Settings, remembered
from whypending.model.settings.analysis import RetentionSettings
from whypending.model.times import latest_believable
from whypending.sql.client import Reader
from whypending.writer import remembering

_FACTS, _HISTORY = "retention.facts_days", "retention.history_days"
# A writer prunes every few hours, so a store that is pruned as it should be is never this far behind.
_OVERDUE_DAYS = 1


@dataclass(frozen=True)
class Losses:
    """What pruning would take: the records and events of ended subjects, and whole waits."""

    subjects: int
    events: int
    waits: int

    def __str__(self) -> str:
        return (
            f"the records of {self.subjects:,} ended subjects, with {self.events:,} events; "
            f"and {self.waits:,} pods' waits"
        )


@dataclass(frozen=True)
class Choice:
    # What the caller's settings ask for.
    wanted: RetentionSettings
    # What may be applied without `prune --force`. `None` means that everything is kept.
    allowed: RetentionSettings | None

    def objection(self) -> str | None:
        """Why the wanted retention is not applied, if it is not."""
        if self.allowed == self.wanted:
            return None
        if self.allowed is None:
            return f"The store has no retention of its own yet, and holds more than {describe(self.wanted)}."
        return f"A retention of {describe(self.wanted)} is shorter than the store's {describe(self.allowed)}."


def describe(retention: RetentionSettings) -> str:
    return f"{retention.facts_days:g} days of facts and {retention.history_days:g} of history"


def as_values(retention: RetentionSettings) -> remembered.Values:
    return {_FACTS: retention.facts_days, _HISTORY: retention.history_days}


def choose(reader: Reader, settings: Settings) -> Choice:
    """A longer retention is allowed at once, and a shorter one is not."""
    stored = remembering.stored_values(reader)
    asked = as_values(RetentionSettings()) | stored | remembered.given(settings)
    if _FACTS not in remembered.given(settings):
        asked[_FACTS] = min(asked[_FACTS], asked[_HISTORY])
    wanted = RetentionSettings(facts_days=asked[_FACTS], history_days=max(asked[_HISTORY], asked[_FACTS]))
    if _FACTS in stored:
        longer = {key: max(days, stored[key]) for key, days in as_values(wanted).items()}
        return Choice(wanted, RetentionSettings(facts_days=longer[_FACTS], history_days=longer[_HISTORY]))
    # A store of format 1 does not say what it was told to keep. What it holds shows whether that was more.
    overdue = _losses(reader, wanted.facts_days + _OVERDUE_DAYS, wanted.history_days + _OVERDUE_DAYS)
    return Choice(wanted, None if overdue.subjects or overdue.waits else wanted)


def losses(reader: Reader, retention: RetentionSettings) -> Losses:
    return _losses(reader, retention.facts_days, retention.history_days)


def counted_from(days: float) -> str:
    """SQL: for each cluster, the moment `before` which this retention keeps nothing.

    A cluster whose clock is in the future is left out, since nothing can be counted from it.
    """
    return f"""
        SELECT cluster, least(clock, now()) - to_seconds({days * 86_400!r}) AS before FROM work.clusters
        WHERE clock <= TIMESTAMPTZ '{latest_believable().isoformat()}'
    """


def _losses(reader: Reader, facts_days: float, history_days: float) -> Losses:
    [row] = reader.query(f"""
        WITH ended AS MATERIALIZED (
            SELECT subject FROM work.subjects JOIN ({counted_from(facts_days)}) USING (cluster)
            JOIN work.clusters USING (cluster)
            WHERE gone_at < before AND NOT coalesce(gone_at < horizon, false)
        ), forgotten AS (
            SELECT subject FROM work.subjects JOIN ({counted_from(history_days)}) USING (cluster)
            WHERE gone_at < before
        )
        SELECT (SELECT count(*) FROM ended),
               (SELECT count(*) FROM work.events SEMI JOIN ended USING (subject)),
               (SELECT count(*) FROM work.pod_waits SEMI JOIN forgotten USING (subject))
    """).rows
    return Losses(*row)
