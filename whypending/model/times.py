"""Which times can be true."""

from datetime import UTC, datetime, timedelta

# A time outside these years is a placeholder, such as Go's year 1 or Unix's 1970, or a broken clock's.
FIRST_YEAR = 2014
LAST_YEAR = 2199
CLOCK_SKEW = timedelta(hours=1)


def latest_believable() -> datetime:
    """A later time is in the future, and not just from a clock that is ahead of this machine's."""
    return datetime.now(UTC) + CLOCK_SKEW
