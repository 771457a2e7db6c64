"""The pools that an autoscaler could grow for one pod, at one moment."""

from collections.abc import Iterable
from typing import NamedTuple

from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.analytics.diagnose.rules import a_few

# By a pool's state, the class of a pod that it holds up.
CLASS_OF_STATE = {
    "backoff": "scale_up_backoff",
    "not_ready": "scale_up_failed",
    "at_maximum": "autoscaler_max_size",
}


class Option(NamedTuple):
    """One node group, or one declared pool."""

    fit: PoolFit
    autoscaler: str
    # As `POOL_TEMPLATES` lists them. A pool is `at_maximum` too if the pod's node would pass a limit.
    state: str | None = "open"
    message: str | None = None
    # It has limits, and machines that count against them.
    is_partly_used: bool = False

    @property
    def is_stuck(self) -> bool:
        return self.state in CLASS_OF_STATE


def candidates(options: Iterable[Option]) -> list[Option]:
    """Those that the pod is likely to be for, or else all that are not known to be unfit."""
    possible = [each for each in options if each.fit.fits is not False]
    return [each for each in possible if each.fit.is_likely] or possible


def names(options: Iterable[Option]) -> str:
    return a_few(list(dict.fromkeys(each.fit.name for each in options)))
