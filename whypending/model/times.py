"""The range of timestamps that are taken as real."""

from datetime import UTC, datetime, timedelta

# A time outside these years is a placeholder, such as Go's year 1 or Unix's 1970, or a broken clock's.
FIRST_YEAR = 2014
LAST_YEAR = 2199
# How far a cluster's clock may be ahead of this machine's before its data counts as dated in the future.
FUTURE_TOLERANCE = timedelta(hours=1)


def latest_believable() -> datetime:
    """Anything later is too far ahead to be explained by a clock that runs a little fast."""
    return datetime.now(UTC) + FUTURE_TOLERANCE
