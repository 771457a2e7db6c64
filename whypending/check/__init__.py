"""Whether a manifest would run, where, and how soon. It creates nothing."""

from whypending.check.checking import check
from whypending.check.forecasts import Blocker, Forecast, PoolRoom

__all__ = ["Blocker", "Forecast", "PoolRoom", "check"]
