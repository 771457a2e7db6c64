"""Capacity that is out of service, or that has come back, whether or not anyone waits for it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from whypending.analytics.cluster.fit import untolerated
from whypending.analytics.config import LONG_AGO, NEVER
from whypending.explain import wording
from whypending.explain.load.rows import NodeState, SuspectNode
from whypending.model import packed
from whypending.model.providers import CONTROLLER_TAINT, LOST_NODE_TAINT, SCALE_DOWN_TAINTS
from whypending.present.clusters import Cluster
from whypending.status.rows import FindingGroup, Stretch


class Fault(NamedTuple):
    failure_class: str
    # The text after a count of nodes, as in "2 nodes not Ready".
    words: str


_NEVER_READY = Fault("node_never_ready", "never ready")
# Shorter spells of NotReady are ignored: any under a minute, and longer ones while a new node is starting.
_A_BLIP, _STARTING = timedelta(minutes=1), timedelta(minutes=15)


class Loss(NamedTuple):
    """The GPUs that one node has lost, and when."""

    node: NodeState
    gpus: int
    since: datetime | None
    ended_at: datetime | None = None


@dataclass(eq=False)
class Outage:
    """Nodes of one pool that have the same fault."""

    pool: str | None
    fault: Fault
    losses: list[Loss] = field(default_factory=list)
    suspect: SuspectNode | None = None

    @property
    def names(self) -> list[str]:
        return sorted(each.node.node for each in self.losses)

    @property
    def gpus(self) -> int:
        return sum(each.gpus for each in self.losses)

    @property
    def since(self) -> datetime | None:
        return min(filter(None, (each.since for each in self.losses)), default=None)

    @property
    def ended_at(self) -> datetime | None:
        return max(filter(None, (each.ended_at for each in self.losses)), default=None)

    @property
    def title(self) -> str:
        nodes = f"node {self.names[0]}" if self.suspect else wording.count(len(self.losses), "node")
        return f"{nodes} {self.fault.words}"


def find(
    cluster: Cluster,
    stretches: Sequence[Stretch],
    suspects: Sequence[SuspectNode],
    finding_groups: Sequence[FindingGroup],
    since: datetime,
) -> list[Outage]:
    """The open outages, and those that ended after `since`."""
    nodes = {each.node: each for each in cluster.nodes.nodes}
    found = [_of_a_suspect(each, nodes[each.node]) for each in suspects if each.node in nodes]
    accused = {each.node for each in suspects}
    # A node that advertises no GPUs may offer them through DRA. Only the engine checks that, so require a
    # finding.
    with_findings = {each.node for each in finding_groups if each.kind == "Node"}
    history = defaultdict(list)
    for each in sorted(stretches, key=lambda it: it.valid_from or LONG_AGO):
        if each.health != "no_gpus" or each.node in with_findings:
            history[each.node].append(each)
    losses = (
        loss
        for name, own in history.items()
        if name in nodes and name not in accused and not _is_set_aside(nodes[name], cluster)
        if (loss := _loss(nodes[name], own, since, cluster.clock))
    )
    return [*found, *gathered(losses)]


def gathered(losses: Iterable[tuple[Fault, Loss]]) -> list[Outage]:
    found: dict[object, Outage] = {}
    for fault, loss in losses:
        pool = loss.node.node_pool
        found.setdefault((pool, fault, loss.ended_at is None), Outage(pool, fault)).losses.append(loss)
    return list(found.values())


def _of_a_suspect(suspect: SuspectNode, node: NodeState) -> Outage:
    words = f"fails {suspect.failed_pods:,} of {suspect.pods:,} pods"
    words += "" if suspect.in_service else ", now out of service"
    return Outage(
        node.node_pool, Fault("crash_loop", words), [Loss(node, node.size or 0, suspect.first_seen)], suspect
    )


def _loss(
    node: NodeState, stretches: Sequence[Stretch], since: datetime, clock: datetime
) -> tuple[Fault, Loss] | None:
    """The node's present fault, or else its last one."""
    runs = [list(run) for _, run in groupby(stretches, key=lambda it: bool(_fault(it)))]
    place = len(runs) - 1 - (_fault(stretches[-1]) is None)
    if place < 0 or not (fault := _fault(runs[place][-1])):
        return None
    run, earlier = runs[place], [each.health for own in runs[:place] for each in own]
    # If the node already had the fault when it was first seen, the start is unknown.
    began, ended_at = run[0].valid_from if earlier else None, run[-1].valid_to if runs[place + 1 :] else None
    if fault.failure_class == "node_lost" and began:
        if (ended_at or NEVER) - began < _A_BLIP or (
            set(earlier) == {"starting"} and clock - began < _STARTING
        ):
            return None
        fault = _NEVER_READY if set(earlier) == {"starting"} else fault
    # Not an outage: control-plane nodes and the cloud's own nodes have no GPUs and are always unschedulable.
    is_closed = fault.failure_class == "node_unavailable" and not (earlier or node.size)
    has_only_started = fault.failure_class == "node_lost" and "ok" not in earlier
    if (
        is_closed
        or (ended_at and has_only_started)
        or (ended_at and (ended_at < since or node.health != "ok"))
    ):
        return None
    gpus = run[-1].lost_gpus if fault.failure_class == "gpu_hardware_fault" else node.size
    return fault, Loss(node, gpus or 0, began, ended_at)


def _fault(state: Stretch) -> Fault | None:
    keys = [taint.key for taint in packed.taints(state.lifecycle_taints)]
    if any(key in SCALE_DOWN_TAINTS for key in keys):
        return None
    if state.health == "no_gpus":
        return Fault("gpu_device_plugin_missing", "with no GPUs advertised")
    if state.health == "never_ready":
        return _NEVER_READY
    if state.health == "unavailable":
        if on_purpose := [key for key in keys if not re.fullmatch(CONTROLLER_TAINT, key)]:
            return Fault("node_unavailable", f"tainted {wording.listed(on_purpose, 2)}")
        if any(re.fullmatch(LOST_NODE_TAINT, key) for key in keys):
            return Fault("node_lost", "not Ready")
        others = [key.rpartition("/")[2] for key in keys if not key.endswith("/unschedulable")]
        words = (
            f"tainted {wording.listed(others, 2)}"
            if others
            else "cordoned"
            if keys
            else "cordoned or not Ready"
        )
        return Fault("node_unavailable", words)
    if state.added_taints:
        return Fault(
            "untolerated_taint",
            f"tainted {wording.listed((it.key for it in packed.taints(state.added_taints)), 2)}",
        )
    return Fault("gpu_hardware_fault", "short of GPUs") if state.lost_gpus else None


def _is_set_aside(node: NodeState, cluster: Cluster) -> bool:
    """Whether the node was tainted on purpose to reserve it: a GPU pod on it tolerates the new taint by
    name."""
    if node.health != "ok" or not node.added_taints:
        return False
    own = (each for each in cluster.gpu_holders if each.node == node.node)
    return any(_names_the_taint(each.tolerations, node.added_taints) for each in own)


def _names_the_taint(tolerations: str | None, taints: str) -> bool:
    named = ",".join(each for each in packed.items(tolerations) if not each.startswith(":"))
    return not untolerated(taints, named)
