"""Finds the subjects whose records a bundle needs to reproduce a conclusion."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from whypending.explain.load.rows import Conclusion, ScaleUp, node_subject
from whypending.model import packed
from whypending.model.catalogue import Catalogue
from whypending.model.catalogue.traits import Basis
from whypending.model.providers import PLUGIN_OR_DRIVER
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL
from whypending.sql.client import Reader, Result

# `$1` is a list of whatever each statement looks for; `$2`, the cluster; `$3` and `$4`, the stretch of time.
_LISTED = "list_contains($1::VARCHAR[], {})"
_SCOPE = "cluster = $2 AND coalesce({0} <= $4::TIMESTAMPTZ, true) AND coalesce({1} >= $3::TIMESTAMPTZ, true)"
_PODS = f"FROM work.pod_lives WHERE {_SCOPE.format('first_at', 'ended_at')}"
_OBJECTS = f"FROM work.object_states WHERE {_SCOPE.format('valid_from', 'valid_to')}"
_ALIVE = _SCOPE.format("registered_at", "removed_at")
_HERE = _LISTED.format("namespace")
_NEAR = f"{_OBJECTS} AND (namespace IS NULL OR {_HERE})"
_OWNER_DEPTH = 3
# The query for each kind of evidence that a class `rests_on`. Kinds not listed here are always included, or
# are handled in `find`.
_SOURCES: dict[Basis, str] = {
    # For a pool scaled to zero, include its declaration and its most recent node.
    "nodes": f"""FROM work.nodes WHERE {_ALIVE}
        UNION SELECT subject FROM work.pool_templates
        WHERE {_SCOPE.format("valid_from", "valid_to")} AND source IN ('declaration', 'node')
        QUALIFY row_number() OVER (PARTITION BY pool, source ORDER BY valid_from DESC, subject) = 1""",
    "gpu_holders": f"{_PODS} AND node IS NOT NULL AND (gpus > 0 OR resource_claims <> '')",
    "gangs": f"{_PODS} AND gpus > 0 UNION SELECT subject FROM work.nodes WHERE {_ALIVE}",
    "port_holders": f"{_PODS} AND node IS NOT NULL AND host_ports <> ''",
    "peers": f"{_PODS} AND node IS NOT NULL AND topology_rules <> '' AND {_HERE}",
    "namespace_pods": f"{_PODS} AND {_HERE} "
    "QUALIFY row_number() OVER (PARTITION BY coalesce(workload, pod) ORDER BY pod) = 1",
    "storage_classes": f"{_NEAR} AND kind = 'StorageClass'",
    "resource_quotas": f"{_NEAR} AND kind = 'ResourceQuota'",
    "queues": f"{_NEAR} AND kind IN ('LocalQueue', 'ClusterQueue', 'WorkloadPriorityClass')",
    "pools": f"{_NEAR} AND kind IN ('{KARPENTER_POOL}', '{COREWEAVE_POOL}')",
    "device_plugins": f"{_OBJECTS} AND kind = 'DaemonSet' AND regexp_matches(name, '{PLUGIN_OR_DRIVER}')",
}
_GROUPS = "FROM work.group_states WHERE cluster = $2"
# NodeClaims count against their pool's limits, and one that has no machine yet blocks every pool.
_CLAIMS = f"""{_OBJECTS} AND kind = 'NodeClaim' AND (
    {_LISTED.format("regexp_replace(name, '-[a-z0-9]{5}$', '')")}
    OR provider_id IS NULL AND valid_to IS NULL
)"""
_DEVICE_CLAIMS = f"""FROM (
    SELECT cluster || '/ResourceClaim/' || namespace || '/'
           || unnest(string_split(resource_claims, ',')) AS claim
    FROM work.pod_lives WHERE resource_claims <> '' AND {_LISTED.format("subject")})"""


class Relevant(NamedTuple):
    # Subjects to bundle with their events, and subjects to bundle without them.
    told: set[str]
    present: set[str]
    groups: set[str]
    # Whether to include the autoscaler's cluster-wide status, which is large because it is rewritten every
    # minute.
    has_own_status: bool


class Search(NamedTuple):
    reader: Reader
    cluster: str
    began: datetime
    ended: datetime

    def query(self, sql: str, keys: Collection[str | None] = ()) -> Result:
        # DuckDB rejects unused parameters, so this clause uses all four and a statement may use any of them.
        given = "WITH given AS (SELECT $1::VARCHAR[], $2::VARCHAR, $3::TIMESTAMPTZ, $4::TIMESTAMPTZ)"
        bounds = [self.cluster, self.began.isoformat(), self.ended.isoformat()]
        return self.reader.query(f"{given} {sql}", [sorted(filter(None, keys)), *bounds])

    def subjects(self, source: str, keys: Collection[str | None] = (), column: str = "subject") -> set[str]:
        return {value for (value,) in self.query(f"SELECT DISTINCT {column} {source}", keys).rows if value}


def find(
    search: Search, catalogue: Catalogue, rows: Sequence[Conclusion], scale_ups: Collection[ScaleUp]
) -> Relevant:
    of_jobs = _pods_of_jobs(search, rows)
    own = {row.subject for row in rows} | of_jobs
    told = own | {node_subject(search.cluster, row.node) for row in rows if row.node}
    told |= _owners(search, own) | _of_scale_ups(search, rows, scale_ups)
    told |= {subject for each in scale_ups for subject in each.statements or ()}
    claims = (f"{r.namespace or ''}/{name}" for r in rows for name in packed.items(r.needs.volume_claims))
    told |= {f"{search.cluster}/PersistentVolumeClaim/{claim}" for claim in claims}
    groups = {each.node_group for each in scale_ups} | {row.node_group for row in rows}
    bases = {basis for row in rows for basis in catalogue.traits(row.cause).rests_on}
    if not of_jobs and all(row.kind != "Pod" for row in rows):
        bases.discard("nodes")  # Only a pod's diagnosis needs every node.
    if "pools" in bases:
        groups |= {row.node_pool for row in rows}
    # The diagnosis of a pod that never got a node looks at every pool.
    if "autoscaler_status" in bases or any(row.kind == "Pod" and not row.node for row in rows):
        groups |= search.subjects(_GROUPS, column="node_group")
    present = search.subjects(_CLAIMS, {row.node_pool for row in rows}) if "node_claims" in bases else set()
    for basis in bases & _SOURCES.keys():
        present |= search.subjects(_SOURCES[basis], {row.namespace for row in rows})
    present |= search.subjects(_DEVICE_CLAIMS, own | present, "claim")
    if preemptors := {row.preempted_by for row in rows if row.preempted_by}:
        present |= search.subjects(f"FROM work.pod_lives WHERE {_LISTED.format('pod_uid')}", preemptors)
    return Relevant(told, present - told, set(filter(None, groups)), "autoscaler_health" in bases)


def _pods_of_jobs(search: Search, rows: Sequence[Conclusion]) -> set[str]:
    """For a failed job, a few of its failed pods and their nodes, since the job's cause is taken from
    them."""
    jobs = {f"{r.namespace}/{r.workload}/{r.cause}" for r in rows if r.kind != "Pod" and r.workload}
    source = f"""FROM work.failures WHERE cluster = $2 AND kind = 'Pod' AND first_seen <= $4::TIMESTAMPTZ
        AND {_LISTED.format("concat_ws('/', namespace, workload, failure_class)")}
        QUALIFY row_number() OVER (PARTITION BY namespace, workload ORDER BY first_seen DESC, subject) <= 2"""
    pods = search.subjects(source, jobs) if jobs else set()
    hosts = f"FROM work.pod_lives WHERE {_LISTED.format('subject')}"
    return pods and pods | search.subjects(hosts, pods, "cluster || '/Node//' || node")


def _owners(search: Search, subjects: Collection[str]) -> set[str]:
    """Owners all the way up, and the Workloads, PodGroups and ProvisioningRequests that go with them."""
    found = set(subjects)
    source = f"""FROM work.object_states o WHERE cluster = $2 AND EXISTS (
        FROM (SELECT subject, uid, owner_uid FROM work.object_states
              UNION ALL SELECT subject, pod_uid, owner_uid FROM work.pod_lives) AS known
        WHERE {_LISTED.format("known.subject")} AND o.uid = known.owner_uid)
    UNION SELECT subject FROM work.object_states WHERE cluster = $2
        AND kind IN ('Workload', 'ProvisioningRequest')
        AND owner_uid IN (SELECT uid FROM work.object_states WHERE {_LISTED.format("subject")}
                          UNION SELECT pod_uid FROM work.pod_lives WHERE {_LISTED.format("subject")})
    UNION SELECT unnest([
        cluster || '/' || kind || '/' || namespace || '/' || pod_group FOR kind IN ['Workload', 'PodGroup']
    ] || [cluster || '/ProvisioningRequest/' || namespace || '/' || provisioning_request])
    FROM work.pod_lives WHERE {_LISTED.format("subject")}"""
    for _ in range(_OWNER_DEPTH):
        if not (more := search.subjects(source, found) - found):
            break
        found |= more
    return found


def _of_scale_ups(search: Search, rows: Sequence[Conclusion], scale_ups: Collection[ScaleUp]) -> set[str]:
    """For each scale-up: a pod that triggered it, its claim and pool, and the nodes that it brought."""
    names = {name for each in scale_ups for name in (each.claim, each.node_group, each.node_pool)}
    names |= {name for row in rows for name in (row.node_group, row.node_pool)}
    if not any(names):
        return set()
    own = {row.subject for row in rows}
    links = f"""SELECT scale_up_id, subject FROM work.scale_up_pods
        WHERE NOT inferred AND {_LISTED.format("scale_up_id")} ORDER BY subject DESC"""
    linked = search.query(links, [each.scale_up_id for each in scale_ups]).rows
    triggers = dict(sorted(linked, key=lambda link: link[1] in own))
    pools = f"""FROM work.object_states WHERE cluster = $2
        AND kind IN ('NodeClaim', '{KARPENTER_POOL}', '{COREWEAVE_POOL}')
        AND ({_LISTED.format("name")} OR {_LISTED.format("uid")})"""
    # Include one older node, which shows the group's pool, zone and machine type.
    example = f"""FROM work.nodes WHERE cluster = $2 AND {_LISTED.format("node_pool")}
        AND registered_at < $3::TIMESTAMPTZ
        QUALIFY row_number() OVER (PARTITION BY node_pool, zone ORDER BY registered_at DESC, node) = 1"""
    brought = {node_subject(search.cluster, node) for each in scale_ups for node in each.nodes or ()}
    claims = {f"{search.cluster}/NodeClaim//{each.claim}" for each in scale_ups if each.claim}
    return brought.union(triggers.values(), claims, *(search.subjects(of, names) for of in (pools, example)))
