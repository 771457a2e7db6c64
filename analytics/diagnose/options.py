"""The pools that an autoscaler could grow for one pod, at one moment."""

from collections.abc import Iterable
from typing import NamedTuple

from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.analytics.diagnose.rules import a_few

# The failure class of a pod that is blocked by a pool in each state.
CLASS_OF_STATE = {
    "backoff": "scale_up_backoff",
    "not_ready": "scale_up_failed",
    "at_maximum": "autoscaler_max_size",
}


class Option(NamedTuple):
    """One node group, or one declared pool."""

    fit: PoolFit
    autoscaler: str
    # See `POOL_TEMPLATES`. It is also `at_maximum` if a node for this pod would exceed one of the pool's
    # limits.
    state: str | None = "open"
    message: str | None = None
    # The pool has limits, and existing machines already use part of them.
    is_partly_used: bool = False

    @property
    def is_stuck(self) -> bool:
        return self.state in CLASS_OF_STATE


def candidates(options: Iterable[Option]) -> list[Option]:
    """The pools that the pod probably targets or, if there are none, all that it is not known to be unable
    to use."""
    possible = [each for each in options if each.fit.fits is not False]
    return [each for each in possible if each.fit.is_likely] or possible


def names(options: Iterable[Option]) -> str:
    return a_few(list(dict.fromkeys(each.fit.name for each in options)))
