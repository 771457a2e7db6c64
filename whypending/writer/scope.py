"""Chooses the subjects that a change can affect. A batch of healthy pods needs no search for them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from whypending.analytics.columns import Columns
from whypending.analytics.config import NEVER
from whypending.analytics.inputs import SCOPE
from whypending.analytics.link.deployments import TEMPLATE_HASH
from whypending.model.catalogue import Catalogue
from whypending.sql.store.writing import Store
from whypending.writer.observation import Touched

# How many troubled subjects are analysed at once. This limits memory, however many pods wait together.
PART = 25_000
# A healthy subject has no evidence to load, so it counts as this share of a troubled one.
_UNTROUBLED_SHARE = 0.25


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

# Rules compare a verdict or a deadline with the nodes at the next time that they were watched. After a gap
# that can be much later, so the context is extended to it.
_TO_THE_NEXT_LOOK = """
    UPDATE bounds b SET context_until = coalesce(
        (SELECT min(greatest(c.started_at, b.context_until)) + INTERVAL 1 MINUTE FROM work.coverage c
         WHERE c.cluster = b.cluster AND c.kind = 'Node' AND c.watched AND c.ended_at >= b.context_until),
        context_until)
"""

# The subject of the PodGroup that a pod names.
GROUP_OF_A_POD = "cluster || '/PodGroup/' || namespace || '/' || pod_group"
JOB_OF_A_POD = "cluster || '/' || owner_kind || '/' || namespace || '/' || owner_name"

# Each query below gives subjects, and whether to diagnose them again even if their evidence is unchanged.
# Nothing that happens later changes a healthy pod's result, so only troubled ones get the lookback.
_ACTIVE = """
    SELECT subject, is_forced FROM {schema}.subjects JOIN bounds USING (cluster)
    WHERE is_shared AND first_at < until
      AND coalesce(active_until, 'infinity') >= CASE WHEN troubled THEN since ELSE changed_at END
"""
_JUDGED_BY_FREE_GPUS = """
    SELECT subject, false FROM {schema}.evidence JOIN bounds USING (cluster)
    WHERE checked_at >= gpus_at AND anchor_at >= since
"""
# A failed job may take its cause from its pods. What a refused controller still lacks depends on them too.
_TOLD_BY_THEIR_PODS = """
    SELECT subject, false FROM {schema}.signals JOIN bounds USING (cluster)
    WHERE ("at" >= since OR standing AND coalesce(signals.until, 'infinity') >= since)
      AND kind <> 'Pod' AND failure_class IN ({classes})
"""
_AWAITING_THE_STATUS = """
    SELECT subject, false FROM {schema}.evidence JOIN bounds USING (cluster)
    WHERE is_outage AND anchor_at >= since
"""
_OWNED = """(
    WITH owners AS (
        SELECT cluster, uid FROM {schema}.object_states WHERE subject IN $keys
        UNION SELECT cluster, workload_uid FROM {schema}.admissions WHERE subject IN $keys
    ), with_children AS (
        FROM owners UNION
        SELECT cluster, uid FROM {schema}.object_states WHERE (cluster, owner_uid) IN (FROM owners)
    )
    SELECT subject, false FROM {schema}.pod_lives JOIN bounds USING (cluster)
    WHERE first_at >= since AND (cluster, owner_uid) IN (FROM with_children)
    UNION ALL
    SELECT subject, true FROM {schema}.admissions WHERE (cluster, workload_uid) IN (FROM owners)
    UNION ALL
    SELECT subject, false FROM {schema}.pod_lives JOIN bounds USING (cluster)
    WHERE (gates <> '' OR pod_group IS NOT NULL) AND coalesce(bound_by, ended_at, 'infinity') >= since
      AND ((cluster, pod_uid) IN (FROM owners) OR (cluster, namespace, pod_group) IN (
          SELECT cluster, namespace, name FROM {schema}.object_states WHERE subject IN $keys))
    UNION ALL
    SELECT subject, true FROM (
        SELECT subject, cluster || '/ResourceClaim/' || namespace || '/' AS place,
               unnest(string_split(resource_claims, ',')) AS claim
        FROM {schema}.pod_lives WHERE resource_claims <> ''
    ) WHERE place || claim IN $keys
)"""
_NODES_OF_CLAIMS = """
    SELECT cluster || '/Node//' || node, true FROM {schema}.pod_lives
    WHERE subject IN $keys AND (resource_claims <> '' OR claim_templates <> '')
"""
_GANGS_OF_PODS = f"SELECT {GROUP_OF_A_POD}, true FROM {{schema}}.pod_lives WHERE subject IN $keys"
_EARLIER_TRIES = f"""
    SELECT subject, false FROM {{schema}}.pod_lives JOIN bounds USING (cluster)
    WHERE phase = 'Failed' AND owner_kind = 'Job' AND ended_at >= since AND {JOB_OF_A_POD} IN (
        SELECT {JOB_OF_A_POD} FROM {{schema}}.pod_lives WHERE subject IN $keys AND ended_at IS NOT NULL
        UNION SELECT subject FROM {{schema}}.subjects WHERE subject IN $keys AND kind = 'Job')
"""
_REPLICA_SETS = rf"""
    SELECT subject, true FROM {{schema}}.subjects WHERE kind = 'ReplicaSet' AND troubled
       AND regexp_replace(subject, '/ReplicaSet/(.+){TEMPLATE_HASH}/[^/]+$', '/Deployment/\1') IN $keys
"""
_PODS_OF_DEPLOYMENTS = """
    SELECT subject, false FROM {schema}.pod_waits JOIN bounds USING (cluster)
    WHERE workload_kind = 'Deployment' AND created_at >= greatest(since, changed_at - INTERVAL 1 SECOND)
      AND cluster || '/Deployment/' || namespace || '/' || workload IN $keys
"""
_AFFECTED = """
    SELECT subject, cluster, kind, active_until, troubled, forced
    FROM {schema}.subjects JOIN ({reasons}) AS reasons (subject, forced) USING (subject)
"""

_RECENT_ENDS = """
    SELECT bool_or(bound_by IS NULL), bool_or(phase = 'Failed') FROM {schema}.pod_lives
    WHERE (bound_by IS NULL OR phase = 'Failed') AND epoch_us(ended_at) >= $1
"""
# The pods that may replace one of these, or be replaced by it.
_RELATIVES = """
    WITH recent AS (
        SELECT subject, cluster, namespace, workload, first_at AS began_at, since, until, context_from,
               context_until, CASE WHEN bound_by IS NULL THEN ended_at END AS abandoned_at
        FROM {schema}.pod_lives JOIN bounds USING (cluster)
    ), families AS (
        FROM recent SEMI JOIN (FROM {schema}.pod_lives WHERE subject IN $keys)
            USING (cluster, namespace, workload)
        WHERE abandoned_at BETWEEN context_from AND context_until
    )
    SELECT subject, r.cluster, kind, active_until, troubled, false AS forced,
           began_at >= until OR greatest(began_at, abandoned_at) < since AS is_context
    FROM (FROM recent SEMI JOIN families USING (cluster, namespace, workload)) r
    JOIN {schema}.subjects USING (subject)
    WHERE greatest(began_at, abandoned_at) >= context_from AND began_at < context_until
"""


class Scope:
    """`schema` is `hot` for a live batch, or `work`, which adds history."""

    def __init__(self, store: Store, schema: str, bounds: Sequence[Bounds]) -> None:
        self.store, self.schema, self.bounds = store, schema, bounds
        self.relatives = SCOPE.empty()["subject"]
        # The lives of its pods, if nothing in it has been concluded before.
        self.new_pods: pl.DataFrame | None = None
        self._has_table = False

    def query(self, sql: str, keys: pl.Series | None = None) -> pl.DataFrame:
        """The SQL may read the table `bounds`, which is made when it is first needed."""
        if "bounds" in sql and not self._has_table:
            self._has_table = True
            self.store.keep("bounds", _BOUNDS.of_rows(self.bounds, Bounds._fields))
            if any(each.until != NEVER for each in self.bounds):
                self.store.run(_TO_THE_NEXT_LOOK)
        return self.store.frame(sql.replace("{schema}", self.schema), keys)

    def parts(self, touched: Touched, catalogue: Catalogue) -> list[pl.DataFrame]:
        """The subjects in groups, with pods before their jobs. GPU sampling needs a group even if empty."""
        own = SCOPE.pick(touched.subjects)
        has_abandoned_pods, has_failed_pods = self._recent_ends()
        chosen = SCOPE.stack([own, self._affected(own, catalogue, has_failed_pods)])
        if has_abandoned_pods:
            chosen = SCOPE.stack([chosen, self._in_scope_relatives(chosen["subject"])])
        is_alone = chosen.height == own.height and self.relatives.is_empty()
        if is_alone and not any(each.is_shared for each in self.bounds):
            self.new_pods = touched.new_pods
        if chosen.height <= 1:
            return [chosen]
        in_order = chosen.sort(pl.col("kind").ne_missing("Pod"), ~pl.col("forced"))
        size = pl.when("troubled").then(1.0).otherwise(_UNTROUBLED_SHARE).cum_sum()
        chosen = in_order.unique("subject", keep="first", maintain_order=True).with_columns(part=size // PART)
        return chosen.partition_by("part", include_key=False)

    def _recent_ends(self) -> tuple[bool, bool]:
        """Whether any pod was lately abandoned, and whether any failed."""
        if self.store.is_new:
            return False, False
        earliest = int(min(each.context_from for each in self.bounds).timestamp() * 1e6)
        [(abandoned, failed)] = self.store.run(_RECENT_ENDS.format(schema=self.schema), [earliest])
        return bool(abandoned), bool(failed)

    def _affected(self, touched: pl.DataFrame, catalogue: Catalogue, has_failed_pods: bool) -> pl.DataFrame:
        other_gpus = any(each.gpus_at for each in self.bounds)
        has_objects, has_trouble = touched["kind"].ne_missing("Pod").any(), touched["troubled"].any()
        reasons = {
            _ACTIVE: any(each.is_shared for each in self.bounds),
            _JUDGED_BY_FREE_GPUS: other_gpus,
            _TOLD_BY_THEIR_PODS: other_gpus or has_trouble,
            _GANGS_OF_PODS: has_trouble,
            _AWAITING_THE_STATUS: "NodeGroup" in touched["kind"],
            _NODES_OF_CLAIMS: other_gpus,
            _OWNED: has_objects,
            _EARLIER_TRIES: has_failed_pods,
            _REPLICA_SETS: "Deployment" in touched["kind"],
            _PODS_OF_DEPLOYMENTS: "Deployment" in touched["kind"],
        }
        if self.store.is_new or not any(reasons.values()):
            return SCOPE.empty()
        classes = ", ".join(map(repr, catalogue.where(lambda it: it.defers_to_pods or it.refuses_creation)))
        union = " UNION ALL ".join(sql for sql, applies in reasons.items() if applies)
        sql = _AFFECTED.replace("{reasons}", union.replace("{classes}", classes))
        return SCOPE.pick(self.query(sql, touched["subject"] if "$keys" in sql else None))

    def _in_scope_relatives(self, subjects: pl.Series) -> pl.DataFrame:
        relatives = self.query(_RELATIVES, subjects)
        self.relatives = relatives["subject"]
        return SCOPE.pick(relatives.filter(~relatives["is_context"]))
