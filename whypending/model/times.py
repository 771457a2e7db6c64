"""How far ahead of this machine's clock a time may be and still be taken for the present."""

from datetime import UTC, datetime, timedelta

_CLOCK_SKEW = timedelta(hours=1)


def latest_believable() -> datetime:
    return datetime.now(UTC) + _CLOCK_SKEW
