"""Counts the nodes, and tests the empty pools, for each pod shape at each moment that is asked about."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter

import polars as pl

from whypending.analytics.cluster.counts import NodeCounter, NodeCounts
from whypending.analytics.cluster.fit import Shape, union
from whypending.analytics.cluster.pools import Pools, fit_of
from whypending.analytics.cluster.timeline import Replay, Timeline
from whypending.analytics.columns import Columns

QUESTIONS = Columns("cluster selector affinity tolerations gpu_resource", times="moment", counts="gpus")


def count_nodes(questions: pl.DataFrame, timeline: Timeline) -> tuple[pl.Series, list[NodeCounts]]:
    """For each question, the place of its answer in a list of the distinct ones. The first counts nothing."""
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
    counter, era = NodeCounter(replay.index), None
    known: dict[Shape, NodeCounts] = {}
    empty = None
    for moment, shape in asked:
        if replay.advance(moment) | (era != (era := pools.era(moment))):
            known, empty = {}, None
        if shape not in known:
            counts = counter.count(shape, replay.by_free)
            if not counts.eligible:
                if empty is None:
                    present = union(replay.by_free.values())
                    empty = [
                        t for p, t in pools.at(moment).items() if not counter.by_pool.get(p, 0) & present
                    ]
                counts = counts._replace(empty_pools=tuple(fit_of(shape, templates) for templates in empty))
            known[shape] = counts
        yield known[shape]
