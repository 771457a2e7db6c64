"""Adds the scale-ups that changed to the results. A failed one is also recorded as a failure of its group."""

from functools import cached_property

import polars as pl

from whypending.analytics.conclude.results import Results
from whypending.analytics.conclude.tables import cause_subject
from whypending.analytics.frames import differing, without
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.identities import IDENTITIES
from whypending.analytics.link.scale_ups import Followed
from whypending.analytics.schemas import FAILURES, FINDINGS

# If only a timeout is on record, `triggered_at` was calculated back from it and is a guess.
_IS_GUESSED = pl.col("requested_nodes").is_null() & (pl.col("ended_at") == pl.col("deadline_at"))
_SINCE = pl.when(_IS_GUESSED).then("ended_at").otherwise("triggered_at")


class ScaleUps:
    def __init__(self, inputs: Inputs, followed: Followed) -> None:
        self._inputs, self._followed = inputs, followed
        self._was_followed = inputs.of_cluster("is_shared") & inputs.in_window("triggered_at")

    @cached_property
    def near(self) -> pl.DataFrame:
        """The scale-ups that were just recomputed, and the stored ones around them in time."""
        stored = self._inputs["scale_ups"]
        return pl.concat(
            [stored.filter(~self._was_followed) if stored.height else stored, self._followed.scale_ups]
        )

    def conclude(self, results: Results) -> None:
        """Call this after the pods are concluded: a failed scale-up gets its own finding only if no pod is
        tied to it."""
        inputs, (followed, wake_ups) = self._inputs, self._followed
        may_have_changed = any(window.is_shared for window in inputs.windows) or len(
            results.subjects("evidence")
        )
        if not may_have_changed or (self.near.is_empty() and inputs["scale_ups"].is_empty()):
            return
        stored = inputs["scale_ups"].filter(self._was_followed)
        both = pl.concat([stored, followed])
        results.clear(["wake_ups"], both["scale_up_id"])
        results.add(wake_ups=wake_ups)

        ties = inputs["scale_up_pods"]
        told = pl.concat([without(results.subjects("scale_up_pods"), ties), results.rows("scale_up_pods")])
        changed = pl.concat(
            [
                differing(stored, followed, "scale_up_id"),
                both.filter(inputs.of_cluster("is_forced"))["scale_up_id"],
                # Scale-ups that gained their first pod or lost their last. Look only in `near`, since the
                # loaded ties also cover older scale-ups.
                self.near.filter(_is_in(ties) != _is_in(told))["scale_up_id"],
            ]
        )
        rows = self.near.filter(_is_in(changed.to_frame()))
        results.clear(["scale_ups", "failures", "findings"], changed.unique())
        results.add(scale_ups=rows)
        if (failed := rows.filter(pl.col("failure_class").is_not_null())).height:
            failed = _as_problems(inputs, failed)
            results.add(
                failures=FAILURES.pick(failed),
                findings=FINDINGS.pick(
                    failed.filter(~_is_in(told)), root_cause="failure_class", since=_SINCE
                ),
            )


def _is_in(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("scale_up_id").is_in(rows["scale_up_id"].implode())


def _as_problems(inputs: Inputs, failed: pl.DataFrame) -> pl.DataFrame:
    unknown = {name: kind for each in (IDENTITIES, FAILURES, FINDINGS) for name, kind in each.types.items()}
    problems = failed.with_columns(
        subject="scale_up_id",
        kind=pl.lit("NodeGroup"),
        # A CoreWeave group's name is its pool's uid, so show the pool's name instead.
        name=pl.when(pl.col("autoscaler") == "coreweave").then("node_pool").otherwise("node_group"),
        uid="scale_up_id",
        first_seen="triggered_at",
        last_seen="ended_at",
        wait_seconds=0.0,
        waited=False,
        contributing=pl.lit(""),
    )
    # A group has no namespace, team or node.
    blanks = (pl.lit(None, kind).alias(name) for name, kind in unknown.items() if name not in problems)
    return problems.with_columns(blanks).with_columns(cause_subject=cause_subject(inputs))
