"""The queries behind `analytics.inputs.TABLES`. They read the temporary tables that `scope.py` makes."""

import polars as pl

from whypending.analytics import autoscalers, queues
from whypending.analytics.inputs import TABLES
from whypending.sql.store.writing import Store

_RELATIONS = {
    "part": "(FROM scope WHERE part = {number})",
    "pods": "(FROM scope WHERE part = {number} OR is_relative)",
    # The clusters in which more than a few healthy pods changed.
    "busy": """(
        FROM bounds WHERE is_shared OR samples_from IS NOT NULL
                       OR cluster IN (SELECT cluster FROM scope WHERE troubled AND part = {number}))""",
    "near": """(
        SELECT subject, context_from FROM {schema}.subjects JOIN {busy} USING (cluster) WHERE kind <> 'Pod'
          AND coalesce(gone_at, 'infinity') >= context_from AND first_at < context_until)""",
    "scaling": """(
        SELECT subject FROM {schema}.signals JOIN {busy} USING (cluster)
        WHERE role IN ('trigger', 'failure') AND "at" >= context_from AND "at" < context_until)""",
    "scale_ups": """(
        SELECT u.* FROM {schema}.scale_ups u JOIN {busy} USING (cluster)
        WHERE triggered_at BETWEEN context_from AND context_until)""",
    "admissions": "(FROM {schema}.admissions SEMI JOIN {part} USING (subject))",
    "lives": "(FROM {schema}.pod_lives SEMI JOIN {part} USING (subject))",
}

# By name, the table that it is read from and its query.
_QUERIES = {
    "pods": (
        "pod_lives",
        """SELECT p.*, part IS NOT DISTINCT FROM {number} AS in_scope, troubled, forced
        FROM {schema}.pod_lives p JOIN {pods} USING (subject)""",
    ),
    "described_pods": ("pod_waits", "FROM {schema}.pod_waits SEMI JOIN {pods} USING (subject)"),
    "owners": (
        "object_states",
        """WITH owners AS (SELECT owner_uid FROM {lives}), theirs AS (
            FROM owners UNION SELECT owner_uid FROM {schema}.object_states WHERE uid IN (FROM owners))
        FROM {schema}.object_states SEMI JOIN bounds USING (cluster)
        WHERE kind = 'Namespace' OR uid IN (FROM theirs)
        QUALIFY kind = 'Namespace' OR valid_from = min(valid_from) OVER (PARTITION BY cluster, uid)""",
    ),
    "their_nodes": (
        "nodes",
        """FROM {schema}.nodes WHERE subject IN (
            SELECT cluster || '/Node//' || node FROM {lives}
            UNION ALL SELECT subject FROM {part} WHERE troubled)""",
    ),
    "signals": (
        "signals",
        """SELECT g.* FROM {schema}.signals g JOIN {busy} USING (cluster)
        WHERE (greatest("at", g.until) >= context_from OR (standing AND g.until IS NULL AND kind <> 'Pod'))
          AND (subject IN (SELECT subject FROM {part}) OR "at" < context_until AND (
               role NOT IN ('verdict', 'refusal', 'fault') OR kind IN ('Node', {check_kinds})))""",
    ),
    "scaling_pods": ("pod_lives", "FROM {schema}.pod_lives SEMI JOIN {scaling} USING (subject)"),
    "first_verdicts": (
        "signals",
        """SELECT subject, min("at") AS refused_at FROM {schema}.signals
        WHERE role = 'verdict' AND subject IN (SELECT subject FROM {part} UNION ALL FROM {scaling})
        GROUP BY subject""",
    ),
    "evidence": (
        "evidence",
        """SELECT e.* FROM {schema}.evidence e JOIN bounds USING (cluster) SEMI JOIN {part} USING (subject)
        WHERE anchor_at >= context_from AND anchor_at < context_until""",
    ),
    "coverage": (
        "coverage",
        """SELECT cluster, kind, started_at, ended_at FROM work.coverage SEMI JOIN bounds USING (cluster)
        WHERE kind IN ('Pod', 'Node')""",
    ),
    "nodes": ("nodes", "FROM {schema}.nodes SEMI JOIN {near} USING (subject)"),
    "node_states": (
        "node_states",
        """SELECT s.* FROM {schema}.node_states s JOIN {near} USING (subject)
        WHERE coalesce(valid_to, 'infinity') >= context_from""",
    ),
    "pool_templates": (
        "pool_templates",
        """SELECT t.* FROM {schema}.pool_templates t JOIN {busy} USING (cluster)
        QUALIFY valid_from >= coalesce(
            max(valid_from) FILTER (valid_from <= context_from) OVER (PARTITION BY cluster, pool, source),
            valid_from)""",
    ),
    "gpu_pods": (
        "pod_lives",
        """FROM {schema}.pod_lives JOIN {busy} USING (cluster)
        WHERE gpus > 0 AND coalesce(ended_at, 'infinity') >= context_from AND first_at < context_until""",
    ),
    "adapter_objects": (
        "object_states",
        """FROM {schema}.object_states SEMI JOIN {near} USING (subject)
        WHERE kind IN ({autoscaler_kinds}, {check_kinds})""",
    ),
    "scale_ups": ("scale_ups", "FROM {scale_ups}"),
    "scale_up_pods": (
        "scale_up_pods",
        "FROM {schema}.scale_up_pods SEMI JOIN {scale_ups} USING (scale_up_id)",
    ),
    "objects": (
        "object_states",
        """FROM {schema}.object_states WHERE subject IN (SELECT subject FROM {part} WHERE troubled)
           OR uid IN (SELECT workload_uid FROM {admissions})""",
    ),
    "admissions": (
        "admissions",
        """FROM {schema}.admissions WHERE subject IN (SELECT subject FROM {part} WHERE troubled)
           OR from_queue AND workload_uid IN (SELECT workload_uid FROM {admissions} WHERE NOT from_queue)""",
    ),
    "pod_failures": (
        "failures",
        """SELECT f.* FROM {schema}.failures f JOIN {busy} USING (cluster)
        WHERE kind = 'Pod' AND gang IS NOT NULL AND first_seen < until
          AND coalesce(ended_at, 'infinity') >= context_from""",
    ),
    "earlier_evidence": (
        "evidence",
        """SELECT e.* FROM {schema}.evidence e JOIN bounds USING (cluster)
        SEMI JOIN incoming USING (subject) WHERE anchor_at < since OR anchor_at >= until""",
    ),
    "faults": ("signals", "FROM {schema}.signals SEMI JOIN incoming USING (subject) WHERE role = 'fault'"),
}


class Loader:
    """Loads for one part of the scope, from the hot tables or from `work`, which adds history."""

    def __init__(self, store: Store, schema: str, number: int, part: pl.DataFrame) -> None:
        self._store, self._part = store, part
        self._names = {
            "schema": schema,
            "number": str(number),
            "autoscaler_kinds": ", ".join(map(repr, autoscalers.kinds())),
            "check_kinds": ", ".join(map(repr, queues.check_kinds())),
        }
        for name, sql in _RELATIONS.items():
            self._names[name] = sql.format_map(self._names)

    def __call__(self, name: str, subjects: pl.DataFrame | None) -> pl.DataFrame:
        if name == "scope":
            return self._part
        table, sql = _QUERIES[name]
        if self._store.is_known_empty(table):
            return TABLES[name].empty()
        columns = ", ".join(f'"{column}"' for column in TABLES[name].names)
        sql = f"SELECT {columns} FROM ({sql.format_map(self._names)})"
        if subjects is None:
            return self._store.frame(sql)
        with self._store.showing("incoming", subjects):
            return self._store.frame(sql)

    def every_subject(self) -> pl.DataFrame:
        """Those whose rows any query may give."""
        return self._store.frame(f"""
            SELECT subject, cluster FROM {self._names["schema"]}.subjects JOIN bounds USING (cluster)
            WHERE coalesce(gone_at, 'infinity') >= context_from OR subject IN (SELECT subject FROM scope)
        """)
