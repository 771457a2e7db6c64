"""The rules need no store: evidence goes in, and the answer comes out. Times are minutes."""

from tests.engine.timelines import minute
from whypending.analytics.clock import Clock
from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.analytics.diagnose.evidence import Evidence
from whypending.analytics.diagnose.options import Option
from whypending.model.catalogue import load_catalogue

CATALOGUE = load_catalogue()


def clock(now, nodes=None):
    return Clock(minute(now), minute(now if nodes is None else nodes))


def verdict(at, failure_class, **fields):
    return Evidence(minute(at), "verdict", failure_class, **{"classes": failure_class} | fields)


def refusal(at, failure_class, *skipped):
    return Evidence(minute(at), "refusal", failure_class, ",".join(filter(None, (failure_class, *skipped))))


def scale_up(at, failure=None, **fields):
    fields = {"failed": bool(failure), "under_way": not failure, "scale_up_id": f"at {at}"} | fields
    return Evidence(minute(at), "scale_up", failure or "waiting_for_node", **fields)


def outlook(at, failure_class, rule=None, **fields):
    return Evidence(minute(at), "outlook", failure_class, rule=rule, inferred=True, **fields)


def option(name="gpu", state="open", autoscaler="cluster-autoscaler", is_partly_used=False, **fit):
    """Nothing is known of its fit unless it is given."""
    fit = PoolFit(**{"name": name, "fits": None, "selected": None} | fit)
    return Option(fit, autoscaler, state, is_partly_used=is_partly_used)


def names(rules):
    return {rule.__name__ for rule in rules}
