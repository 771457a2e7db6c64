"""Where shards publish their tables, and from where a fleet's store is kept current."""

import msgspec

from whypending.model.settings.base import Section
from whypending.model.settings.clusters import Seconds


class DeltaSettings(Section, frozen=True):
    """The `[delta]` table."""

    # A folder, or a place in S3, GCS or Azure storage. `run` and `analyze` publish there, and `serve` merges.
    url: str | None = None
    interval_seconds: Seconds = 60
    # Further settings of the `deltalake` package, by their own names.
    storage_options: dict[str, str] = msgspec.field(default_factory=dict)
