"""Matches each new node to one request: by its group's name, or else by the pods that triggered the
request."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from whypending.analytics.cluster.fit import NodeIndex, NodeSet, places, union
from whypending.analytics.columns import Columns
from whypending.analytics.inputs import Inputs
from whypending.model import packed

_PAIRS = Columns(counts="request life", flags="guessed")


class _Node(NamedTuple):
    life: int
    registered_at: datetime
    node: str | None
    labels: str | None
    group_keys: str | None
    node_pool: str | None
    expects_gpus: bool | None
    # Dummy values for the `Node` protocol: only the labels are tested here.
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
    given_up: datetime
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
    """Pairs of `request` and the node's `life`, and the requests to which an unmatched node may belong."""
    requests = requests.filter(~pl.col("tracks_machine").fill_null(False))
    nodes = nodes.join(requests.group_by("cluster").agg(pl.col("first_arrival").min()), on="cluster")
    nodes = nodes.filter(pl.col("registered_at") >= pl.col("first_arrival"))
    pairs, in_doubt = [], []
    if nodes.height:
        states = inputs["node_states"].sort("valid_from")
        labels = states.group_by("cluster", "node_uid").agg(pl.col("labels").last())
        nodes = nodes.join(labels, on=["cluster", "node_uid"], how="left").sort("registered_at", "node_uid")
        by_cluster, pods = defaultdict(list), defaultdict(set)
        for cluster, *fields in nodes.select("cluster", *_Node._fields[:7]).iter_rows():
            by_cluster[cluster].append(_Node(*fields))
        for request, *fields in triggers.select("request", *_Pod._fields).unique().iter_rows():
            pods[request].add(_Pod(*fields))
        # Announced requests choose first, since an inferred one may be a duplicate. Those of unknown size
        # come after the others, and take the nodes that are left.
        in_turn = requests.sort(
            ~pl.col("announced"), pl.col("requested_nodes").is_null(), "triggered_at", "target"
        )
        for (cluster,), own in in_turn.group_by("cluster"):
            asked = [_Request(*fields) for fields in own.select(_Request._fields).iter_rows()]
            found, doubtful = _NewNodes(by_cluster[cluster]).share_out(asked, pods)
            pairs += found
            in_doubt += doubtful
    return _PAIRS.of_rows(pairs, ("request", "life", "guessed")), pl.Series(in_doubt, dtype=pl.Int64)


class _NewNodes:
    """One cluster's new nodes, in the order in which they registered."""

    def __init__(self, nodes: Sequence[_Node]) -> None:
        self._index = index = NodeIndex(nodes)
        self._times = [node.registered_at for node in nodes]
        self._with_gpus = index.where(lambda node: node.expects_gpus)
        self._poolless = index.where(lambda node: node.node_pool is None)
        self._by_key: defaultdict[str | None, NodeSet] = defaultdict(int)
        for keys, members in index.grouped(lambda node: node.group_keys).items():
            for key in packed.items(keys) or (None,):
                self._by_key[key] |= members

    def share_out(
        self, requests: Sequence[_Request], pods: Mapping[int, Collection[_Pod]]
    ) -> tuple[list[tuple[int, int, bool]], list[int]]:
        """Assign nodes to requests.

        Open requests choose first, oldest first. Expired ones get the nodes that are left.
        """
        named = union(map(self._named, requests))
        doubtful = set()

        def guessed(request: _Request) -> NodeSet:
            nodes, is_doubtful = self._guessed(request, pods[request.request], ~named)
            doubtful.update([request.request] * is_doubtful)
            return nodes

        pairs, taken = [], 0
        lacking = {each.request: each.requested_nodes for each in requests}
        for find in (self._named, guessed):
            in_time = ((each, each.given_up) for each in requests)
            for request, until in chain(in_time, ((each, each.last_arrival) for each in reversed(requests))):
                if (count := lacking[request.request]) is not None and count <= 0:
                    continue
                free = find(request) & self._registered(request.first_arrival, until) & ~taken
                own = list(islice(places(free), count))
                taken |= union(1 << place for place in own)
                lacking[request.request] = count and count - len(own)
                pairs += [(request.request, self._index.nodes[place].life, find is guessed) for place in own]
        return pairs, list(doubtful)

    def _registered(self, since: datetime, until: datetime) -> NodeSet:
        first = bisect_left(self._times, since)
        return (1 << max(bisect_right(self._times, until), first)) - (1 << first)

    def _named(self, request: _Request) -> NodeSet:
        if request.claim or request.group_key is None:
            return 0
        return self._by_key[request.group_key] & self._registered(request.first_arrival, request.last_arrival)

    def _guessed(self, request: _Request, pods: Collection[_Pod], among: NodeSet) -> tuple[NodeSet, bool]:
        """The nodes that the request's pods landed on or could use, and whether any candidate may belong
        to it."""
        candidates = among & self._registered(request.first_arrival, request.last_arrival)
        if request.claim:
            candidates &= self._by_key[request.group_key]
        elif request.group_named:
            candidates &= self._by_key[None]
        if not candidates:
            return 0, False
        landed = self._index.with_names(pod.node for pod in pods if pod.node)
        shapes = {pod._replace(node=None) for pod in pods if pod.has_record}
        suitable = candidates & union(map(self._suiting, shapes))
        own = candidates & landed | (suitable if request.claim or not request.group_named else 0)
        return own, bool(suitable) or not shapes

    def _suiting(self, pod: _Pod) -> NodeSet:
        selected = self._index.selected(pod.selector, pod.affinity)
        if pod.gpu_resource:
            return selected & self._with_gpus
        # A pod with no constraints suits any node, so do not use it to claim a node that belongs to a known
        # pool.
        return selected if pod.selector or pod.affinity else selected & self._poolless
