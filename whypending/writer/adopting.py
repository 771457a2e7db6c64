"""Saves the settings that a writer is started with in the store, and fills in the rest from earlier runs."""

from whypending.analytics.classify import classify
from whypending.analytics.columns import Columns
from whypending.analytics.config import AnalysisConfig
from whypending.model.catalogue import catalogue_of
from whypending.model.errors import ConfigError
from whypending.model.settings import Settings, remembered
from whypending.sql.client import reader_on
from whypending.sql.store.writing import Store
from whypending.writer import remembering, retention


def load_config(settings: Settings) -> AnalysisConfig:
    catalogue = catalogue_of(settings)
    if settings.analysis.rules or settings.analysis.rules_text:
        # A pattern that Polars cannot compile fails here, and not in the middle of a batch.
        classify(Columns("reason message").empty(), catalogue)
    return AnalysisConfig(settings, catalogue)


def adopt(store: Store, settings: Settings) -> tuple[AnalysisConfig, retention.Choice]:
    """Save the settings that were given, except for a retention that is shorter than the store's."""
    reader = reader_on(store.connection)
    stored = remembering.stored_values(reader)
    choice = retention.choose(reader, settings)
    given = {
        key: value for key, value in remembered.given(settings).items() if not key.startswith("retention.")
    }
    values = (stored or remembering.first_values(reader)) | given
    values |= retention.as_values(choice.allowed) if choice.allowed else {}
    config = load_config(remembered.applied(settings, values))
    with store.transaction():
        keep(
            store, {key: value for key, value in values.items() if key not in stored or stored[key] != value}
        )
    return config, choice


def keep(store: Store, values: remembered.Values) -> None:
    for row in remembered.to_rows(values).items():
        store.run("DELETE FROM work.settings WHERE key = $1", row[:1])
        store.run("INSERT INTO work.settings VALUES ($1, $2)", row)


def require_known_rules(store: Store, config: AnalysisConfig) -> None:
    """A store of format 1 did not keep its rules, and a rebuild without them would undo their classes."""
    if store.run("FROM work.settings WHERE key = $1", [remembered.RULES]):
        return
    known = {name for (name,) in store.run("SELECT failure_class FROM work.failure_classes")}
    if own := sorted(known - config.catalogue.classes.keys()):
        raise ConfigError(
            f"The store was analysed with a rules file, which gave it the class {own[0]}.\n"
            'Name that file in analysis.rules, or set rules = "" to rebuild without it.'
        )
