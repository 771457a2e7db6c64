"""Checks that a name is on record, so that a typo gives an error and not "nothing is wrong"."""

from whypending.model.errors import InputError
from whypending.sql.client import Reader

_CLUSTERS = "SELECT cluster FROM clusters ORDER BY 1"
_NODE = """
    SELECT count(*) > 0 FROM (
        SELECT cluster, node FROM work.nodes
        UNION ALL SELECT cluster, node FROM work.pod_waits
        UNION ALL SELECT cluster, name FROM work.events WHERE kind = 'Node'
    ) WHERE node = $1 AND cluster = coalesce($2::VARCHAR, cluster)
"""
_SUBJECT = """
    SELECT count(*) > 0 FROM (
        SELECT cluster, namespace, pod AS name FROM work.pod_waits
        UNION ALL SELECT cluster, namespace, workload FROM work.pod_waits
        UNION ALL SELECT cluster, namespace, owner_name FROM work.pod_lives
        UNION ALL SELECT cluster, namespace, workload FROM work.admissions
        UNION ALL SELECT cluster, namespace, name FROM work.object_states
        UNION ALL SELECT cluster, namespace, name FROM work.events
        UNION ALL SELECT cluster, NULL, node FROM work.nodes
    ) WHERE name = $1 AND cluster = coalesce($2::VARCHAR, cluster)
      AND ($3::VARCHAR = '' OR coalesce(namespace, $3::VARCHAR) = $3::VARCHAR)
"""
_TEAMS = """
    SELECT team FROM (SELECT cluster, team FROM work.pod_waits UNION SELECT cluster, team FROM work.findings
                      UNION SELECT cluster, team FROM work.wait_segments WHERE pod_uid IS NULL)
    WHERE team IS NOT NULL AND cluster = coalesce($1::VARCHAR, cluster) GROUP BY ALL ORDER BY 1
"""
_POOLS = """
    SELECT pool FROM (SELECT cluster, pool FROM hot.pool_templates UNION SELECT cluster, node_pool
    FROM hot.nodes)
    WHERE pool IS NOT NULL AND cluster = coalesce($1::VARCHAR, cluster) GROUP BY ALL ORDER BY 1
"""


def require_team(reader: Reader, team: str | None, cluster: str | None) -> None:
    if team is not None and team not in (known := _names(reader, _TEAMS, cluster)):
        raise _no_such("team", team, known)


def require_pool(reader: Reader, pool: str | None, cluster: str | None) -> None:
    if pool is not None and pool not in (known := _names(reader, _POOLS, cluster)):
        raise _no_such("pool", pool, known)


def is_a_pool(reader: Reader, name: str, cluster: str | None) -> bool:
    return name in _names(reader, _POOLS, cluster)


def _names(reader: Reader, statement: str, cluster: str | None) -> list[str]:
    return [name for (name,) in reader.query(statement, [cluster]).rows]


def _no_such(noun: str, name: str, known: list[str]) -> InputError:
    return InputError(f"No {noun} {name} is on record. There are: {', '.join(known[:20]) or 'none'}.")


def no_such_cluster(name: str, known: list[str]) -> InputError:
    return _no_such("cluster", name, known)


def require_on_record(reader: Reader, target: str | None, *, cluster: str | None, node: str | None) -> None:
    """Raises `InputError` for the first of these names that nothing on record has."""

    def holds(statement: str, *parameters: object) -> bool:
        return bool(reader.query(statement, parameters).rows[0][0])

    if cluster and cluster not in (known := [name for (name,) in reader.query(_CLUSTERS).rows]):
        raise no_such_cluster(cluster, known)
    if node and not holds(_NODE, node, cluster):
        raise InputError(f"No node {node} is on record. The table `nodes` lists them.")
    if target:
        namespace, _, name = target.rpartition("/")
        if not holds(_SUBJECT, name, cluster, namespace):
            raise InputError(f"Nothing called {target} is on record. Check NAMESPACE/NAME, or leave it out.")
