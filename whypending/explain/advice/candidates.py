"""Which nodes a pod could use."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from whypending.explain.load.rows import Needs, NodeState
from whypending.model.packed import pairs


class Candidate(NamedTuple):
    """A node as one pod sees it."""

    state: NodeState
    selected: bool
    untolerated: tuple[str, ...]


class Matcher:
    """Every sort of pod against every sort of node, in one pass of the engine's own matching."""

    def __init__(self, needs: Sequence[Needs], nodes: Collection[NodeState]) -> None:
        import polars as pl

        from whypending.analytics import matching

        def frame(rows: Collection[tuple[str | None, ...]], *names: str) -> pl.DataFrame:
            return pl.DataFrame(list(rows), schema=dict.fromkeys(names, pl.String), orient="row")

        pods = frame(
            {(n.selector, n.affinity, n.tolerations) for n in needs}, "selector", "affinity", "tolerations"
        )
        sorts = frame({(n.labels, n.taints) for n in nodes}, "labels", "taints")
        sorts = matching.with_relevant_labels(sorts.with_columns(all_labels="labels"), pods)
        self._short = dict(sorts.select("all_labels", "labels").iter_rows())
        tested = matching.fit(pods.join(sorts.select("labels", "taints").unique(), how="cross"))
        self._results = {
            tuple(key): (selected, tuple(untolerated or ()))
            for *key, selected, untolerated in tested.select(
                "selector", "affinity", "tolerations", "labels", "taints", "selected", "untolerated"
            ).iter_rows()
        }

    def test(self, needs: Needs, nodes: Sequence[NodeState]) -> list[Candidate]:
        pod = (needs.selector, needs.affinity, needs.tolerations)
        return [
            Candidate(node, *self._results[*pod, self._short[node.labels], node.taints]) for node in nodes
        ]


def offers(node: NodeState, needs: Needs) -> bool:
    """Whether the node has, or should have, the sort of accelerator that the pod wants."""
    if needs.gpu_resource is None:
        return True
    awaited = bool(node.expects_gpus) and node.health != "ok"
    return awaited or pairs(node.resources).get(needs.gpu_resource, "0") != "0"


def usable(candidates: Sequence[Candidate], needs: Needs) -> list[NodeState]:
    """The nodes that the pod selects and tolerates and that have its accelerators, healthy or not."""
    return [c.state for c in candidates if c.selected and not c.untolerated and offers(c.state, needs)]
