"""For each pod shape and time asked about, counts the nodes that suit it and tests the pools that are
empty."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import polars as pl

from whypending.analytics.cluster.counts import NodeCounter, NodeCounts
from whypending.analytics.cluster.fit import Shape, union
from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.analytics.cluster.pools import Pools
from whypending.analytics.cluster.templates import Pool
from whypending.analytics.cluster.timeline import Replay, Timeline
from whypending.analytics.columns import Columns

QUESTIONS = Columns("cluster selector affinity tolerations gpu_resource", times="moment", counts="gpus")


def count_nodes(questions: pl.DataFrame, timeline: Timeline) -> tuple[pl.Series, list[NodeCounts]]:
    """The distinct counts, and for each question the index of its count in that list.

    Index 0 is all zeros.
    """
    questions = QUESTIONS.check(questions)
    distinct = questions.unique().sort("cluster", "moment")
    replays, answers = timeline.at(distinct), {NodeCounts(): 0}
    places = []
    for cluster, rows in groupby(
        distinct.select("cluster", "moment", *Shape._fields).iter_rows(), itemgetter(0)
    ):
        asked = ((row[1], Shape._make(row[2:])) for row in rows)
        if cluster in replays:
            found = _in_one_cluster(asked, replays[cluster], timeline.pools(cluster))
            places += [answers.setdefault(counts, len(answers)) for counts in found]
        else:
            places += [0 for _ in asked]
    answered = distinct.with_columns(answer=pl.Series(places, dtype=pl.Int64))
    joined = questions.join(answered, on=QUESTIONS.names, how="left", nulls_equal=True, maintain_order="left")
    return joined["answer"], list(answers)


def _in_one_cluster(
    asked: Iterable[tuple[datetime, Shape]], replay: Replay, pools: Pools
) -> Iterator[NodeCounts]:
    counter = NodeCounter(replay.index)
    for _, questions in groupby(asked, lambda question: pools.era(question[0])):
        of_one_era = list(questions)
        may_lack_pools = pools.may_lack_some(of_one_era[0][0])
        known: dict[Shape, NodeCounts] = {}
        for moment, shape in of_one_era:
            if replay.advance(moment):
                known = {}
            if shape not in known:
                counts = counter.count(shape, replay.by_free)
                if not counts.eligible:
                    present = union(replay.by_free.values())
                    empty = (
                        fit_of(shape, Size(), pool)
                        for name, pool in pools.at(moment, shape).items()
                        if not counter.by_pool.get(name, 0) & present and not _may_have_nodes(pool)
                    )
                    counts = counts._replace(
                        empty_pools=tuple(it for it in empty if it.selected is not False),
                        may_lack_pools=may_lack_pools,
                    )
                known[shape] = counts
            yield known[shape]


def _may_have_nodes(pool: Pool) -> bool:
    """Whether a pool may have nodes that we cannot link to it.

    A node need not have a label that names its group, so only the autoscaler's status proves that a group is
    empty.
    """
    is_counted = any(each.source == "status" and each.ready for each in pool)
    return is_counted or all(each.source == "trigger" for each in pool)
