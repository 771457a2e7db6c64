"""Every setting, as `whypending.toml` lays them out."""

from typing import Annotated

import msgspec

from whypending.model.settings.analysis import AnalysisSettings, RetentionSettings
from whypending.model.settings.base import Section
from whypending.model.settings.clusters import ClusterSettings
from whypending.model.settings.delta import DeltaSettings
from whypending.model.settings.endpoint import EndpointSettings
from whypending.model.settings.grafana import GrafanaSettings
from whypending.model.settings.kafka import KafkaSettings
from whypending.model.settings.monitoring import LogSettings, MetricsSettings
from whypending.model.settings.report import ReportSettings
from whypending.model.settings.watching import WatchSettings


class Settings(Section, frozen=True):
    """The whole file."""

    db: str = "whypending.duckdb"
    db_memory_mb: Annotated[int, msgspec.Meta(ge=256)] = 512
    endpoint: str | None = None
    watch: WatchSettings = WatchSettings()
    kafka: KafkaSettings = KafkaSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    retention: RetentionSettings = RetentionSettings()
    delta: DeltaSettings = DeltaSettings()
    sql: EndpointSettings = EndpointSettings()
    metrics: MetricsSettings = MetricsSettings()
    log: LogSettings = LogSettings()
    grafana: GrafanaSettings = GrafanaSettings()
    report: ReportSettings = ReportSettings()
    clusters: dict[str, ClusterSettings] = msgspec.field(default_factory=dict)
    # Dotted keys that the user explicitly set to their default. They still override what a store remembers.
    restated_defaults: frozenset[str] = frozenset()
