"""Rules that find the real cause of a fault in what happened to the pod's node, or to the job's pods.

A pod's own status says only how it was stopped, and a job's only that it failed.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from whypending.analytics.config import BACKOFF, NEARBY, NEVER
from whypending.analytics.diagnose.evidence import Fault
from whypending.analytics.diagnose.rules import Cause, Rule
from whypending.model.catalogue import Catalogue
from whypending.model.packed import Taint
from whypending.model.providers import LOST_NODE_TAINT

PLUGIN_TROUBLES = ("crash_loop", "init_container_running")


class SpotLife(NamedTuple):
    registered_at: datetime
    removed_at: datetime | None = None


class PodFailure(NamedTuple):
    failure_class: str
    first_seen: datetime
    ended_at: datetime | None = None
    waited: bool | None = False
    message: str | None = None


class Hit(NamedTuple):
    """A fault of a pod, with what happened to its node; or of a job, with what happened to its pods."""

    at: datetime
    failure_class: str
    node_faults: Sequence[Fault] = ()
    spot_lives: Sequence[SpotLife] = ()
    # The pod is a device plugin's or a GPU driver's.
    provides_gpus: bool = False
    # If the taint manager evicted the pod: the node's NoExecute taints that the pod did not tolerate.
    evicting_taints: Sequence[Taint] = ()
    pod_failures: Sequence[PodFailure] = ()


def fault_of_its_node(hit: Hit, catalogue: Catalogue) -> Cause | None:
    """The pod's node had a fault at the time that explains the pod's, such as a spot reclaim behind a
    shutdown. The pod takes the node's class."""

    def explains(fault: Fault) -> bool:
        # A device plugin's or driver's crashes are what leaves its node without GPUs, so they get that class
        # too.
        if hit.provides_gpus and fault.failure_class == "gpu_device_plugin_missing":
            return hit.failure_class in (*PLUGIN_TROUBLES, *catalogue.traits(fault.failure_class).explains)
        # A GPU that the device plugin has withdrawn is given to no pod, so it cannot explain a pod's fault.
        if fault.due and not catalogue.traits(fault.failure_class).is_broken_machine:
            return False
        return hit.failure_class in catalogue.traits(fault.failure_class).explains

    def is_near(fault: Fault) -> bool:
        until = fault.until or (NEVER if fault.standing else fault.at + BACKOFF)
        return fault.at - NEARBY <= hit.at <= until + NEARBY

    return _gravest((fault for fault in hit.node_faults if explains(fault) and is_near(fault)), catalogue)


def evicted_by_a_taint(hit: Hit, catalogue: Catalogue) -> Cause | None:
    """The pod was evicted by a NoExecute taint while its node was still reachable: `node_drained`."""
    was_lost = any(re.fullmatch(LOST_NODE_TAINT, taint.key) for taint in hit.evicting_taints) or any(
        fault.failure_class == "node_lost" and abs(fault.at - hit.at) <= BACKOFF for fault in hit.node_faults
    )
    return Cause("node_drained") if hit.evicting_taints and not was_lost else None


def spot_node_went(hit: Hit, catalogue: Catalogue) -> Cause | None:
    """The pod's node was a spot node that shut down, or became unreachable and was soon removed:
    `spot_preemption`."""
    for life in hit.spot_lives:
        removed_at = life.removed_at or NEVER
        vanished = hit.failure_class == "node_lost" and removed_at <= hit.at + BACKOFF
        was_its_node = life.registered_at <= hit.at <= removed_at + BACKOFF
        if was_its_node and (vanished or hit.failure_class == "node_shutdown"):
            return Cause("spot_preemption")
    return None


def fault_of_its_pods(hit: Hit, catalogue: Catalogue) -> Cause | None:
    """A job that failed or timed out takes the most serious cause that its pods had at that time."""

    def explains(failure: PodFailure) -> bool:
        traits = catalogue.traits(failure.failure_class)
        # A wait that ended more than a minute earlier is not why the job failed.
        lingers = timedelta(minutes=1) if failure.waited else NEARBY
        is_near = failure.first_seen <= hit.at <= (failure.ended_at or NEVER) + lingers
        return is_near and traits.is_fault and not traits.is_last_resort

    return _gravest((each for each in hit.pod_failures if explains(each)), catalogue)


RULES: tuple[Rule[Hit, Cause], ...] = (
    fault_of_its_node,
    evicted_by_a_taint,
    spot_node_went,
    fault_of_its_pods,
)


def _gravest(found: Iterable[Fault | PodFailure], catalogue: Catalogue) -> Cause | None:
    def gravity(each: Fault | PodFailure) -> tuple[int, str, str]:
        return catalogue.traits(each.failure_class).precedence, each.failure_class, each.message or ""

    gravest = min(found, key=gravity, default=None)
    return gravest and Cause(gravest.failure_class, message=gravest.message)
