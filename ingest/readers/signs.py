"""Infers the kind of an object with no `kind` field, from fields and conditions that only one kind has."""

from collections.abc import Iterable
from typing import Any

from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, PROVISIONING_REQUEST

Json = dict[str, Any]

# For each kind: keys of its spec or status, and types and reasons of its conditions. The first kind to match
# wins.
_SIGNS = {
    "Pod": "containers containerStatuses initContainerStatuses qosClass podIP hostIP nominatedNodeName "
    "PodScheduled ContainersReady PodReadyToStartContainers DisruptionTarget ContainersNotReady "
    "ContainersNotInitialized",
    "Workload": "admission admissionChecks requeueState resourceRequests QuotaReserved Evicted Requeued "
    "PodsReady Preempted DeactivationTarget",
    PROVISIONING_REQUEST: "provisioningClassName provisioningClassDetails BookingExpired CapacityRevoked "
    "Provisioned ProvisioningRequestNotSchedulableInNodepool",
    "NodeClaim": "Launched Registered Consolidatable Drifted ConsistentStateFound",
    KARPENTER_POOL: "nodeClassObservedGeneration NodeClassReady NodeRegistrationHealthy",
    COREWEAVE_POOL: "targetNodes currentNodes queuedNodes AtTarget Capacity Quota",
    "Node": "nodeInfo MemoryPressure DiskPressure PIDPressure NetworkUnavailable KubeletReady "
    "KubeletNotReady NodeStatusUnknown",
    "JobSet": "replicatedJobs replicatedJobsStatus FailedJobs ReachedMaxRestarts SuspendedJobs",
    "Job": "backoffLimit uncountedTerminatedPods FailureTarget SuccessCriteriaMet JobSuspended JobResumed "
    "BackoffLimitExceeded DeadlineExceeded PodFailurePolicy",
    "Deployment": "MinimumReplicasAvailable MinimumReplicasUnavailable NewReplicaSetAvailable "
    "NewReplicaSetCreated ReplicaSetUpdated ProgressDeadlineExceeded",
}
_KINDS = {kind: frozenset(signs.split()) for kind, signs in _SIGNS.items()}


def kind_by_signs(body: Json) -> str | None:
    spec, status = as_mapping(body.get("spec")), as_mapping(body.get("status"))
    conditions = mappings_in(status.get("conditions"))
    signs = {*spec, *status, *(str(each.get(key)) for each in conditions for key in ("type", "reason"))}
    return next((kind for kind, own in _KINDS.items() if not own.isdisjoint(signs)), None)


def has_a_sign(keys: Iterable[str]) -> bool:
    return any(key in signs for key in keys for signs in _KINDS.values())


def as_mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings_in(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
