"""Chooses the subjects that a change can affect, as the temporary tables `bounds` and `scope`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import NEVER
from whypending.model.catalogue import Catalogue
from whypending.sql.store.writing import Store

# How many subjects are concluded at once. Memory follows this, however many wait at the same time.
PART = 25_000

# The subjects that were read again or woken.
TOUCHED = Columns("subject cluster kind", times="active_at", flags="troubled")


class Bounds(NamedTuple):
    """A window, with the stretch around it that is loaded as its context."""

    cluster: str
    changed_at: datetime
    since: datetime
    until: datetime
    context_from: datetime
    context_until: datetime
    is_shared: bool
    is_forced: bool
    gpus_at: datetime | None
    samples_from: datetime | None


_BOUNDS = Columns(
    "cluster",
    times="changed_at since until context_from context_until gpus_at samples_from",
    flags="is_shared is_forced",
)

# A verdict or a deadline is judged at the next moment at which someone looked, however far off that is.
_TO_THE_NEXT_LOOK = """
    UPDATE bounds b SET context_until = coalesce(
        (SELECT min(greatest(c.started_at, b.context_until)) + INTERVAL 1 MINUTE FROM work.coverage c
         WHERE c.cluster = b.cluster AND c.kind = 'Node' AND c.watched AND c.ended_at >= b.context_until),
        context_until)
"""

# Each of these gives subjects, and whether they have to be diagnosed whatever their links say.
_TOUCHED = "SELECT subject, true AS forced FROM touched"
# A pod that nothing held up depends on nothing later than itself, so it needs no margin.
_ACTIVE = """
    SELECT subject, is_forced AS forced FROM {schema}.subjects JOIN bounds USING (cluster)
    WHERE is_shared AND first_at < until
      AND coalesce(active_until, 'infinity') >= CASE WHEN troubled THEN since ELSE changed_at END
"""
_JUDGED_BY_FREE_GPUS = """
    SELECT subject, false FROM {schema}.evidence JOIN bounds USING (cluster)
    WHERE checked_at >= gpus_at AND anchor_at >= since
"""
_JOBS_THAT_FAILED = """
    SELECT subject, false FROM {schema}.signals JOIN bounds USING (cluster)
    WHERE "at" >= since AND kind <> 'Pod' AND list_contains($defers, failure_class)
"""
_OWNED = """
    FROM (
        WITH owners AS (
            SELECT uid FROM {schema}.object_states SEMI JOIN touched USING (subject)
            UNION SELECT workload_uid FROM {schema}.admissions SEMI JOIN touched USING (subject)
        ), with_children AS (
            FROM owners UNION SELECT uid FROM {schema}.object_states WHERE owner_uid IN (FROM owners)
        )
        SELECT subject, false FROM {schema}.pod_lives JOIN bounds USING (cluster)
        WHERE first_at >= since AND owner_uid IN (FROM with_children)
        UNION ALL
        SELECT subject, true FROM {schema}.admissions WHERE workload_uid IN (FROM owners)
    )
"""
# Relatives may replace a chosen pod, or be replaced by it. One with no `part` is only context.
# Jobs come in the last parts, since they take causes from their pods.
_SCOPE = """
    CREATE OR REPLACE TEMP TABLE scope AS
    WITH chosen AS MATERIALIZED ({chosen}), recent AS (
        SELECT subject, cluster, namespace, workload, first_at, since, until, context_from, context_until,
               CASE WHEN bound_by IS NULL THEN ended_at END AS abandoned_at
        FROM {schema}.pod_lives JOIN bounds USING (cluster)
    ), families AS (
        FROM recent
        SEMI JOIN (FROM {schema}.pod_lives SEMI JOIN chosen USING (subject))
            USING (cluster, namespace, workload)
        WHERE abandoned_at BETWEEN context_from AND context_until
    ), wanted AS (
        SELECT subject, forced, true AS in_scope, false AS is_relative FROM chosen
        UNION ALL
        SELECT subject, false, first_at < until AND greatest(first_at, abandoned_at) >= since, true
        FROM recent SEMI JOIN families USING (cluster, namespace, workload)
        WHERE greatest(first_at, abandoned_at) >= context_from AND first_at < context_until
    )
    SELECT subject, cluster, kind, active_until, troubled, forced, is_relative,
           CASE WHEN in_scope THEN
               (row_number() OVER (ORDER BY NOT in_scope, kind <> 'Pod') - 1) // {part} END AS part
    FROM {schema}.subjects JOIN (
        SELECT subject, bool_or(forced) AS forced, bool_or(in_scope) AS in_scope,
               bool_or(is_relative) AS is_relative
        FROM wanted GROUP BY subject
    ) USING (subject)
"""


def choose(
    store: Store, schema: str, bounds: Sequence[Bounds], touched: pl.DataFrame, catalogue: Catalogue
) -> list[pl.DataFrame]:
    """Returns the parts of the scope. There is always one, if only to sample GPUs."""
    store.keep("bounds", _BOUNDS.of_rows(bounds, Bounds._fields))
    if any(each.until != NEVER for each in bounds):
        store.run(_TO_THE_NEXT_LOOK)
    store.keep("touched", touched)
    holds_other_gpus = any(each.gpus_at for each in bounds)
    reasons = {
        _TOUCHED: True,
        _ACTIVE: any(each.is_shared for each in bounds),
        _JUDGED_BY_FREE_GPUS: holds_other_gpus,
        _JOBS_THAT_FAILED: holds_other_gpus or touched["troubled"].any(),
        _OWNED: touched["kind"].ne_missing("Pod").any(),
    }
    chosen = " UNION ALL ".join(sql for sql, applies in reasons.items() if applies)
    defers = (
        {"defers": catalogue.where(lambda traits: traits.defers_to_pods)}
        if reasons[_JOBS_THAT_FAILED]
        else {}
    )
    store.run(_SCOPE.replace("{chosen}", chosen).format(schema=schema, part=PART), defers)
    scope = store.frame("SELECT * EXCLUDE is_relative FROM scope WHERE part IS NOT NULL ORDER BY part")
    return scope.partition_by("part", include_key=False) or [scope.drop("part")]
