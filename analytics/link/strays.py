"""Where neither a group's name nor a claim says which nodes are a request's own, its pods have to."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import polars as pl

from whypending.analytics.cluster.fit import NodeIndex, NodeSet, places, union
from whypending.analytics.columns import Columns
from whypending.analytics.inputs import Inputs
from whypending.model import packed

_PAIRS = Columns(counts="request life")


class _Stray(NamedTuple):
    """A node that no request names."""

    life: int
    registered_at: datetime
    node: str | None
    labels: str | None
    group_keys: str | None
    node_pool: str | None
    expects_gpus: bool | None
    # Only its labels are tested.
    taints: str = ""
    resources: str = ""
    health: str = "ok"
    size: int = 0


class _Request(NamedTuple):
    request: int
    claim: str | None
    group_key: str | None
    group_named: bool | None
    requested_nodes: int | None
    first_arrival: datetime
    last_arrival: datetime


class _Pod(NamedTuple):
    has_record: bool
    selector: str | None
    affinity: str | None
    gpu_resource: str | None
    node: str | None


def match(
    inputs: Inputs, requests: pl.DataFrame, nodes: pl.DataFrame, triggers: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """Pairs of `request` and `life`, and the requests for which some node leaves a doubt."""
    requests = requests.filter(~pl.col("tracks_machine").fill_null(False))
    nodes = nodes.join(requests.group_by("cluster").agg(pl.col("first_arrival").min()), on="cluster")
    nodes = nodes.filter(pl.col("registered_at") >= pl.col("first_arrival"))
    pairs, in_doubt = [], []
    if nodes.height:
        states = inputs["node_states"].sort("valid_from")
        labels = states.group_by("cluster", "node_uid").agg(pl.col("labels").last())
        nodes = nodes.join(labels, on=["cluster", "node_uid"], how="left").sort("registered_at", "node_uid")
        by_cluster, pods = defaultdict(list), defaultdict(set)
        for cluster, *fields in nodes.select("cluster", *_Stray._fields[:7]).iter_rows():
            by_cluster[cluster].append(_Stray(*fields))
        for request, *fields in triggers.select("request", *_Pod._fields).unique().iter_rows():
            pods[request].add(_Pod(*fields))
        strays = {cluster: _Strays(own) for cluster, own in by_cluster.items()}
        for cluster, *fields in requests.select("cluster", *_Request._fields).iter_rows():
            if cluster in strays:
                request = _Request(*fields)
                lives, is_doubtful = strays[cluster].of(request, pods[request.request])
                pairs += [(request.request, life) for life in lives]
                in_doubt += [request.request] * is_doubtful
    return _PAIRS.of_rows(pairs, _PAIRS.names), pl.Series(in_doubt, dtype=pl.Int64)


class _Strays:
    """One cluster's, in the order in which they registered."""

    def __init__(self, nodes: Sequence[_Stray]) -> None:
        self._index = index = NodeIndex(nodes)
        self._times = [node.registered_at for node in nodes]
        self._with_gpus = index.where(lambda node: node.expects_gpus)
        self._poolless = index.where(lambda node: node.node_pool is None)
        self._by_key: defaultdict[str | None, NodeSet] = defaultdict(int)
        for keys, members in index.grouped(lambda node: node.group_keys).items():
            for key in packed.items(keys) or (None,):
                self._by_key[key] |= members

    def of(self, request: _Request, pods: Collection[_Pod]) -> tuple[list[int], bool]:
        first = bisect_left(self._times, request.first_arrival)
        candidates = (1 << max(bisect_right(self._times, request.last_arrival), first)) - (1 << first)
        if request.claim:
            candidates &= self._by_key[request.group_key]
        elif request.group_named:
            candidates &= self._by_key[None]
        if not candidates:
            return [], False
        names = tuple(pod.node for pod in pods if pod.node)
        landed = self._index.meeting(packed.Requirement(packed.NODE_NAME, "In", names))
        shapes = {pod._replace(node=None) for pod in pods if pod.has_record}
        suitable = candidates & union(map(self._suiting, shapes))
        own = candidates & landed | (suitable if request.claim or not request.group_named else 0)
        first_ones = islice(places(own), request.requested_nodes and max(request.requested_nodes, 0))
        lives = [self._index.nodes[place].life for place in first_ones]
        return lives, bool(suitable) or not shapes

    def _suiting(self, pod: _Pod) -> NodeSet:
        selected = self._index.selected(pod.selector, pod.affinity)
        if pod.gpu_resource:
            return selected & self._with_gpus
        # A pod that would run anywhere says nothing of a node that is known to be some pool's.
        return selected if pod.selector or pod.affinity else selected & self._poolless
