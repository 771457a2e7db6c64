"""How to reach the broker."""

from whypending.model.settings.base import Section


class KafkaSettings(Section, frozen=True):
    """The `[kafka]` table."""

    brokers: str | None = None
    topic: str = "whypending"
