"""The queries behind `analytics.inputs.Inputs`."""

from functools import cache

import polars as pl

from whypending.analytics import autoscalers, queues
from whypending.analytics.config import WITNESSES
from whypending.analytics.frames import about
from whypending.analytics.inputs import TABLES
from whypending.model.providers import DRA_DAEMONSET
from whypending.writer.scope import GROUP_OF_A_POD, JOB_OF_A_POD, Scope

# `$keys` stands for the keys that are asked for, or else for the subjects in scope.
_RELATIONS = {
    # The clusters in which more than a few healthy pods changed.
    "busy": """(
        FROM bounds WHERE is_shared OR samples_from IS NOT NULL
           OR cluster IN (SELECT cluster FROM {schema}.subjects WHERE troubled AND subject IN $keys))""",
    "near": """(
        SELECT subject, context_from FROM {schema}.subjects JOIN {busy} USING (cluster) WHERE kind <> 'Pod'
           AND coalesce(gone_at, 'infinity') >= context_from AND first_at < context_until)""",
    "scaling": """(
        SELECT subject FROM {schema}.signals JOIN {busy} USING (cluster)
        WHERE role IN ('trigger', 'failure') AND "at" >= context_from AND "at" < context_until)""",
    "scale_ups": """(
        FROM {schema}.scale_ups JOIN {busy} USING (cluster)
        WHERE triggered_at BETWEEN context_from AND context_until)""",
}

# For each input, the table that it is read from and its query.
_QUERIES = {
    "signals": (
        "signals",
        """FROM {schema}.signals g JOIN {busy} USING (cluster)
        WHERE (greatest("at", g.until) >= context_from OR (standing AND g.until IS NULL AND kind <> 'Pod'))
          AND (subject IN $keys OR "at" < context_until AND (
               role NOT IN ('verdict', 'refusal', 'fault')
               OR kind IN ('Node', 'ConfigMap', {check_kinds})))""",
    ),
    "scaling_pods": ("pod_lives", "FROM {schema}.pod_lives SEMI JOIN {scaling} USING (subject)"),
    "first_verdicts": (
        "signals",
        """SELECT subject, min("at") AS refused_at FROM {schema}.signals
        WHERE role = 'verdict' AND (subject IN $keys OR subject IN {scaling}) GROUP BY subject""",
    ),
    "evidence": (
        "evidence",
        """FROM {schema}.evidence JOIN bounds USING (cluster)
        WHERE subject IN $keys AND anchor_at >= context_from AND anchor_at < context_until""",
    ),
    "coverage": (
        "coverage",
        f"FROM work.coverage SEMI JOIN bounds USING (cluster) WHERE kind IN {WITNESSES}",
    ),
    "nodes": ("nodes", "FROM {schema}.nodes SEMI JOIN {near} USING (subject)"),
    "node_states": (
        "node_states",
        """FROM {schema}.node_states JOIN {near} USING (subject)
        WHERE coalesce(valid_to, 'infinity') >= context_from""",
    ),
    "pool_templates": (
        "pool_templates",
        """FROM {schema}.pool_templates JOIN {busy} USING (cluster)
        QUALIFY valid_from >= coalesce(
            max(valid_from) FILTER (valid_from <= context_from) OVER (PARTITION BY cluster, pool, source),
            valid_from)""",
    ),
    "autoscaler_states": (
        "autoscaler_states",
        """FROM {schema}.autoscaler_states JOIN {busy} USING (cluster)
        QUALIFY valid_from >= coalesce(
            max(valid_from) FILTER (valid_from <= context_from) OVER (PARTITION BY cluster), valid_from)""",
    ),
    "gpu_pods": (
        "pod_lives",
        """FROM {schema}.pod_lives JOIN {busy} USING (cluster)
        WHERE (gpus > 0 OR resource_claims <> '' OR claim_templates <> '')
          AND coalesce(ended_at, 'infinity') >= context_from AND first_at < context_until""",
    ),
    "adapter_objects": (
        "object_states",
        """FROM {schema}.object_states SEMI JOIN {near} USING (subject)
        WHERE kind IN ({autoscaler_kinds}, {check_kinds})""",
    ),
    "queue_objects": (
        "object_states",
        "FROM {schema}.object_states SEMI JOIN {near} USING (subject) WHERE kind IN ({context_kinds})",
    ),
    "scale_ups": ("scale_ups", "FROM {scale_ups}"),
    "scale_up_pods": (
        "scale_up_pods",
        "FROM {schema}.scale_up_pods SEMI JOIN {scale_ups} USING (scale_up_id)",
    ),
    "pod_failures": (
        "failures",
        """FROM {schema}.failures JOIN {busy} USING (cluster)
        WHERE kind = 'Pod' AND gang IS NOT NULL AND first_seen < until
          AND coalesce(ended_at, 'infinity') >= context_from""",
    ),
    "pod_lives": ("pod_lives", "FROM {schema}.pod_lives WHERE subject IN $keys"),
    "pod_descriptions": ("pod_waits", "FROM {schema}.pod_waits WHERE subject IN $keys"),
    "node_lives": ("nodes", "FROM {schema}.nodes WHERE subject IN $keys"),
    "node_places": ("nodes", "FROM {schema}.nodes WHERE subject IN $keys"),
    "object_states": ("object_states", "FROM {schema}.object_states WHERE subject IN $keys"),
    "deployments": (
        "object_states",
        """SELECT subject, uid, min(valid_from) AS valid_from FROM {schema}.object_states
        WHERE subject IN $keys GROUP BY ALL""",
    ),
    "faults": ("signals", "FROM {schema}.signals WHERE role = 'fault' AND subject IN $keys"),
    "verdicts": ("signals", "FROM {schema}.signals WHERE role = 'verdict' AND subject IN $keys"),
    # Nodes that may offer their GPUs through DRA, in a cluster whose ResourceSlices are not on record.
    "nodes_of_unseen_slices": (
        "nodes",
        f"""FROM {{schema}}.nodes WHERE subject IN $keys AND cluster NOT IN (
            SELECT cluster FROM work.coverage WHERE kind = 'ResourceSlice'
            UNION SELECT cluster FROM {{schema}}.object_states WHERE kind = 'ResourceSlice'
        ) AND (cluster IN (
            SELECT cluster FROM {{schema}}.object_states
            WHERE kind = 'DaemonSet' AND regexp_matches(name, '{DRA_DAEMONSET}')
        ) OR (cluster, node) IN (
            SELECT cluster, node FROM {{schema}}.pod_lives
            WHERE resource_claims <> '' OR claim_templates <> ''
               OR regexp_matches(owner_name, '{DRA_DAEMONSET}')
        ))""",
    ),
    "first_members": (
        "pod_lives",
        f"""SELECT {GROUP_OF_A_POD} AS subject, min(first_at) AS first_at FROM {{schema}}.pod_lives
        WHERE {GROUP_OF_A_POD} IN $keys GROUP BY 1""",
    ),
    "tries": (
        "pod_lives",
        f"""SELECT *, {JOB_OF_A_POD} AS job FROM {{schema}}.pod_lives JOIN bounds USING (cluster)
        WHERE phase IN ('Failed', 'Succeeded') AND ended_at >= context_from AND job IN $keys""",
    ),
    "admissions_of_pods": (
        "admissions",
        "FROM {schema}.admissions WHERE from_queue AND workload_uid IN $keys",
    ),
    "admissions": (
        "admissions",
        """FROM {schema}.admissions WHERE subject IN $keys OR from_queue AND (cluster, workload_uid) IN (
            SELECT cluster, workload_uid FROM {schema}.admissions
            WHERE subject IN $keys AND NOT from_queue)""",
    ),
    "earlier_evidence": (
        "evidence",
        """FROM {schema}.evidence JOIN bounds USING (cluster)
        WHERE subject IN $keys AND (anchor_at < since OR anchor_at >= until)""",
    ),
    "first_states": (
        "object_states",
        """FROM {schema}.object_states WHERE uid IN $keys
        QUALIFY row_number() OVER (PARTITION BY cluster, uid ORDER BY valid_from, valid_to) = 1""",
    ),
    "namespaces": ("object_states", "FROM {schema}.object_states WHERE kind = 'Namespace' AND name IN $keys"),
}
_EVERY_SUBJECT = """
    SELECT subject, cluster FROM {schema}.subjects JOIN bounds USING (cluster)
    WHERE coalesce(gone_at, 'infinity') >= context_from OR subject IN $keys
"""


class Loader:
    """Runs those queries for one part of the scope."""

    def __init__(self, scope: Scope, part: pl.DataFrame) -> None:
        self._scope, self._part = scope, part

    def __call__(self, name: str, keys: pl.Series | None) -> pl.DataFrame:
        if name in ("scope", "relatives"):
            return self._part if name == "scope" else self._scope.relatives.to_frame()
        new_pods = self._scope.new_pods
        if name == "pod_lives" and new_pods is not None and keys is not None:
            return about(keys, new_pods)
        is_first_time = name == "pod_descriptions" and new_pods is not None
        if (
            is_first_time
            or self._scope.store.is_known_empty(_QUERIES[name][0])
            or (keys is not None and keys.is_empty())
        ):
            return TABLES[name].empty()
        sql = _sql(name, *map(tuple, (autoscalers.kinds(), queues.check_kinds(), queues.context_kinds())))
        return self._scope.query(sql, self._part["subject"] if keys is None else keys)

    def every_subject(self) -> pl.DataFrame:
        """All the subjects whose rows any of the queries may return."""
        return self._scope.query(_EVERY_SUBJECT, self._part["subject"])


@cache
def _sql(name: str, *kinds: tuple[str, ...]) -> str:
    lists = zip(("autoscaler_kinds", "check_kinds", "context_kinds"), kinds, strict=True)
    words = {"schema": "{schema}", **{word: ", ".join(map(repr, own)) for word, own in lists}}
    for relation, sql in _RELATIONS.items():
        words[relation] = sql.format_map(words)
    columns = ", ".join(f'"{column}"' for column in TABLES[name].names)
    return f"SELECT {columns} FROM ({_QUERIES[name][1].format_map(words)})"
