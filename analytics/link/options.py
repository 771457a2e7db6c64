"""Finds which pools an autoscaler could grow for a pod, and whether the autoscaler was running."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import OUTAGES, POOL_USAGE
from whypending.analytics.cluster.fit import Shape
from whypending.analytics.cluster.pool_fit import Size, fit_of
from whypending.analytics.cluster.templates import Pool, Template, growing_parts
from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.config import NEVER
from whypending.analytics.diagnose.options import Option
from whypending.analytics.diagnose.outlooks import Outage
from whypending.analytics.frames import after_a_gap, or_never, rows_by
from whypending.analytics.inputs import Inputs
from whypending.model import packed


class Needs(NamedTuple):
    shape: Shape
    size: Size


# The columns of a pod from which `needs_of` reads.
NEEDS = (*Shape._fields, *Size._fields)


def needs_of(values: Iterable[Any]) -> Needs:
    selector, affinity, tolerations, gpus, gpu_resource, *size = values
    return Needs(Shape(selector, affinity, tolerations, gpus or 0, gpu_resource), Size(*size))


def with_moments(inputs: Inputs, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the `moment` at which to look up the pools, and `looked_at` to try if there are none then.

    The fallback is for files, which have the autoscaler's status only as of when they were taken.
    """
    moment = pl.col("at").dt.truncate("1s") + timedelta(seconds=1)
    return inputs.with_next_look(rows, "Pod", "at").with_columns(
        moment=moment, looked_at=pl.coalesce("looked_at", moment)
    )


class _Stretch(NamedTuple):
    since: datetime
    until: datetime | None
    message: str
    doubts: str | None
    due: bool | None


class _Machine(NamedTuple):
    since: datetime
    until: datetime | None
    capacity: str


class Growth:
    def __init__(self, inputs: Inputs, timeline: Timeline) -> None:
        self._inputs, self._timeline = inputs, timeline
        self._options: dict[object, tuple[Option, ...]] = {}
        self._usage: dict[tuple[str, str], tuple[list[datetime], list[Counter[str]]]] = {}

    @cached_property
    def is_on_record(self) -> bool:
        """Whether any cluster has a pool with an autoscaler."""
        autoscaler = self._inputs["pool_templates"]["autoscaler"]
        return autoscaler.null_count() < len(autoscaler)

    def options(self, cluster: str, moment: datetime, needs: Needs, *, all_pools: bool) -> tuple[Option, ...]:
        """The pools that could grow.

        Without `all_pools` it is faster, and may omit those that the pod does not select.
        """
        pools = self._timeline.pools(cluster)
        key = (
            cluster,
            pools.era(moment),
            bisect_right(self._usage_changes[cluster], moment),
            needs,
            all_pools,
        )
        if key not in self._options:
            self._options[key] = tuple(
                self._option(cluster, moment, needs, pool, group)
                for pool in pools.at(moment, None if all_pools else needs.shape).values()
                for group in growing_parts(pool)
            )
        return self._options[key]

    def outage(self, cluster: str, autoscaler: str, moment: datetime) -> Outage | None:
        starts, longest = self._outages.get((cluster, autoscaler), ([], []))
        if (begun := bisect_right(starts, moment)) and moment < (longest[begun - 1].until or NEVER):
            return Outage(*longest[begun - 1][2:])
        return None

    def turns(self) -> pl.DataFrame:
        """The start and the end of each autoscaler outage, as rows of `cluster` and `at`."""
        key = ["cluster", "autoscaler"]
        merged = (
            self._outage_rows.sort(*key, "since")
            .group_by(*key, run=after_a_gap("since", or_never("until"), key).cum_sum())
            .agg(pl.col("since").min(), or_never("until").max())
        )
        turns = merged.select("cluster", at=pl.concat_list("since", "until")).explode("at")
        return turns.filter(pl.col("at") < NEVER).unique()

    def _option(self, cluster: str, moment: datetime, needs: Needs, pool: Pool, group: Template) -> Option:
        option = Option(fit_of(*needs, pool), group.autoscaler or "", group.state, group.message)
        if not group.limits or group.state != "open":
            return option
        shape, size = needs
        wanted = {"cpu": size.cpu, "memory": size.memory, "nodes": 1, shape.gpu_resource: shape.gpus}
        used = self._used(cluster, group.pool, moment) | _amounts(group.usage)
        limits = {name: float(limit) for name, limit in packed.pairs(group.limits).items()}
        if any(used[name] + (wanted.get(name) or 0) > limit for name, limit in limits.items()):
            return option._replace(state="at_maximum")
        return option._replace(is_partly_used=any(used[name] for name in limits))

    def _used(self, cluster: str, pool: str, moment: datetime) -> Counter[str]:
        if (cluster, pool) not in self._usage:
            changes: defaultdict[datetime, Counter[str]] = defaultdict(Counter)
            for since, until, capacity in self._machines[cluster, pool]:
                amounts = _amounts(capacity) | Counter(nodes=1)
                changes[since].update(amounts)
                changes[until or NEVER].subtract(amounts)
            times = sorted(changes)
            self._usage[cluster, pool] = (
                times,
                list(accumulate(map(changes.__getitem__, times), initial=Counter())),
            )
        times, totals = self._usage[cluster, pool]
        return totals[bisect_right(times, moment)]

    @cached_property
    def _machines(self) -> Mapping[tuple[str, str], list[_Machine]]:
        has_limits = (self._inputs["pool_templates"]["limits"] != "").any()
        used = (adapter.pool_usage(self._inputs) for adapter in autoscalers.AUTOSCALERS if has_limits)
        return rows_by(POOL_USAGE.stack(used), ["cluster", "pool"], _Machine)

    @cached_property
    def _usage_changes(self) -> Mapping[str, list[datetime]]:
        times: defaultdict[str, set[datetime]] = defaultdict(set)
        for (cluster, _), machines in self._machines.items():
            times[cluster] |= {at for each in machines for at in (each.since, each.until) if at}
        return defaultdict(list, {cluster: sorted(own) for cluster, own in times.items()})

    @cached_property
    def _outage_rows(self) -> pl.DataFrame:
        return pl.concat(
            OUTAGES.check(it.outages(self._inputs)).with_columns(autoscaler=pl.lit(it.name))
            for it in autoscalers.AUTOSCALERS
        ).filter(pl.col("since") < or_never("until"))

    @cached_property
    def _outages(self) -> dict[tuple[str, str], tuple[list[datetime], list[_Stretch]]]:
        """By cluster and autoscaler: the outages' start times, and for each the latest-ending outage begun
        by then."""

        def longer(one: _Stretch, other: _Stretch) -> _Stretch:
            return other if (other.until or NEVER) > (one.until or NEVER) else one

        return {
            key: ([each.since for each in own], list(accumulate(own, longer)))
            for key, own in rows_by(self._outage_rows, ["cluster", "autoscaler"], _Stretch).items()
        }


def _amounts(amounts: str | None) -> Counter[str]:
    """Rounded to integers, so that adding and subtracting them leaves no floating-point error."""
    return Counter({name: round(float(amount)) for name, amount in packed.pairs(amounts).items()})
