"""The kind of object that an event is about, where only its source or its reason shows it."""

from whypending.ingest.readers.text.drafts import Draft
from whypending.model.records import COREWEAVE_POOL

_BY_SOURCE = {
    "batch/job-kueue-controller": "Job",
    "cronjob-controller": "CronJob",
    "daemonset-controller": "DaemonSet",
    "default-scheduler": "Pod",
    "deployment-controller": "Deployment",
    "horizontal-pod-autoscaler": "HorizontalPodAutoscaler",
    "job-controller": "Job",
    "jobset": "JobSet",
    "jobset.x-k8s.io/jobset-kueue-controller": "JobSet",
    "kueue-admission": "Workload",
    "kueue-provisioning-request-controller": "Workload",
    "kueue-workload-controller": "Workload",
    "mpi-job-controller": "MPIJob",
    "persistentvolume-controller": "PersistentVolumeClaim",
    "replicaset-controller": "ReplicaSet",
    "replication-controller": "ReplicationController",
    "statefulset-controller": "StatefulSet",
}
_BY_REASON = {
    "FailedScheduling": "Pod",
    "NotTriggerScaleUp": "Pod",
    "TriggeredScaleUp": "Pod",
    # The source of these is each storage driver's own name, so they are recognised by reason.
    "Provisioning": "PersistentVolumeClaim",
    "ProvisioningFailed": "PersistentVolumeClaim",
    "ProvisioningSucceeded": "PersistentVolumeClaim",
}


def kind_spoken_of(event: Draft) -> str | None:
    if event.reason.startswith("CW"):
        return COREWEAVE_POOL
    return _BY_SOURCE.get(event.component or "") or _BY_REASON.get(event.reason)
