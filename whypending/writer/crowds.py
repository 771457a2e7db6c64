"""Splits the pods of one window into parts, where they are too many to correlate at once.

Slices cut history by time, and cannot separate pods that wait at the same time.
"""

from collections.abc import Iterator

from whypending.sql.store.writing import Store

# Memory follows this: correlating takes about 5 KB for each pod that waits.
PART_PODS = 25_000

# A pod bears on others if it tells of a scale-up, if it or a pod of its workload may have been replaced,
# or if a job near it has failed. Such pods, and all that is no pod, are in every part and have no number.
_NUMBERED = """
    CREATE OR REPLACE TEMP TABLE crowd AS
    WITH said AS (FROM {schema}.signals SEMI JOIN scene USING (subject)),
    pods AS (FROM {schema}.pod_lives SEMI JOIN scene USING (subject)),
    influential AS (
        SELECT subject FROM said WHERE role NOT IN ('verdict', 'refusal', 'fault')
        UNION ALL
        SELECT subject FROM pods
        SEMI JOIN (FROM pods WHERE bound_by IS NULL AND ended_at IS NOT NULL)
            USING (cluster, namespace, workload)
        UNION ALL
        SELECT subject FROM pods
        SEMI JOIN (FROM said WHERE failure_class IN ('job_failed', 'pods_ready_timeout'))
            USING (cluster, namespace)
        WHERE workload IS NOT NULL
    ), independent AS (
        SELECT subject, (row_number() OVER () - 1) // {size} AS part
        FROM scene ANTI JOIN influential USING (subject) WHERE kind = 'Pod'
    )
    FROM scene LEFT JOIN independent USING (subject)
"""
_PART = """
    CREATE OR REPLACE TEMP TABLE scene AS
    SELECT * EXCLUDE (part) REPLACE (in_scope AND coalesce(part, 0) = {part} AS in_scope)
    FROM crowd WHERE part IS NULL OR part = {part}
"""


def parts(store: Store, schema: str) -> Iterator[bool]:
    """Makes the table `scene` each part in turn, and yields whether it is the first.

    Each subject is in scope in one part only, and what all parts share is in scope in the first.
    """
    [(subjects,)] = store.run("SELECT count(*) FROM scene")
    if subjects <= PART_PODS:
        yield True
        return
    store.run(_NUMBERED.format(schema=schema, size=PART_PODS))
    [(last,)] = store.run("SELECT coalesce(max(part), 0) FROM crowd")
    for part in range(last + 1):
        store.run(_PART.format(part=part))
        yield part == 0
    store.run("DROP TABLE crowd")
