"""Kueue and the job controllers. A queued job is suspended and has no pods."""

from whypending.simulate.truth import JobTruth
from whypending.simulate.world.clouds import GPU
from whypending.simulate.world.pods import Pod
from whypending.simulate.world.pools import Pool
from whypending.simulate.world.resources import Resource, Singletons
from whypending.simulate.world.templates import TEAM_LABEL, Template
from whypending.simulate.world.times import Json, Steps, moment
from whypending.simulate.world.workloads import create_pods, job_spec, remove, start

JOB_KINDS = ("Job", "JobSet", "MPIJob")
QUOTA_GPUS = 32
_ADMISSION = "kueue-admission"


def _ensure_queues(pool: Pool, namespace: str) -> None:
    scene, known = pool.scene, pool.scene.world.registry(Singletons)
    flavors = [{"name": pool.name, "resources": [{"name": GPU, "nominalQuota": str(QUOTA_GPUS)}]}]
    queues: list[tuple[str, str | None, Json]] = [
        ("ClusterQueue", None, {"resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}]}),
        ("LocalQueue", namespace, {"clusterQueue": pool.name}),
    ]
    for kind, within, spec in queues:
        key = f"{kind}/{within}/{pool.name}"
        if key not in known:
            queue = known[key] = Resource(scene, kind, pool.name, within)
            queue.set_condition("Active", True, "Ready", "Can admit new workloads")
            queue.put(spec=spec)


class QueuedJob:
    """A job and its Workload. Its queues and its flavor take the name of the pool."""

    def __init__(
        self, pool: Pool, template: Template, count: int, kind: str, queue: str | None = None
    ) -> None:
        self.pool, self.template, self.count = pool, template, count
        self.scene = scene = pool.scene
        self.queue = queue or pool.name
        self.pods: list[Pod] = []
        self.attempts = 0
        _ensure_queues(pool, template.namespace)
        name = f"{template.app}-{scene.suffix()}"
        labels = {TEAM_LABEL: template.team, "kueue.x-k8s.io/queue-name": self.queue}
        self.job = Resource(scene, kind, name, template.namespace, labels=labels)
        self._suspend(True)
        self.workload = Resource(
            scene,
            "Workload",
            f"{kind.lower()}-{name}-{scene.hex(5)}",
            template.namespace,
            labels={"kueue.x-k8s.io/job-uid": self.job.uid},
            owner=self.job,
        )
        self.pod_set = "main" if kind == "Job" else "worker"
        pod_sets = [{"name": self.pod_set, "count": count, "template": {"spec": template.spec}}]
        spec = {"queueName": self.queue, "active": True, "priority": template.priority, "podSets": pod_sets}
        self.workload.put(spec=spec)
        self._begin_attempt()

    def _begin_attempt(self) -> None:
        self.attempts += 1
        self.row = JobTruth(
            **self.scene.origin,
            uid=self.job.uid,
            kind=self.job.kind,
            namespace=self.template.namespace,
            name=self.job.name,
            team=self.template.team,
            attempt=self.attempts,
            queue=self.queue,
            cluster_queue=self.pool.name if self.queue == self.pool.name else None,
            pods=self.count,
            gpus=self.count * self.template.gpus,
            submitted_at=moment(self.scene.now),
        )
        if self.scene.world.truth:
            self.scene.world.truth.jobs.append(self.row)

    def _suspend(self, suspended: bool) -> None:
        inner = job_spec(self.template, self.count)
        workers = {"replicas": self.count, "template": inner["template"]}
        spec, reasons = {
            "Job": ({**inner, "suspend": suspended}, ("JobResumed", "JobSuspended")),
            "JobSet": (
                {
                    "suspend": suspended,
                    "replicatedJobs": [{"name": "worker", "replicas": 1, "template": {"spec": inner}}],
                },
                ("ResumeJobs", "SuspendedJobs"),
            ),
            "MPIJob": (
                {"runPolicy": {"suspend": suspended}, "mpiReplicaSpecs": {"Worker": workers}},
                ("MPIJobResumed", "MPIJobSuspended"),
            ),
        }[self.job.kind]
        self.job.set_condition("Suspended", suspended, reasons[suspended])
        self.job.put(spec=spec)

    def refuse(self, cause: str, detail: str, reason: str = "Pending") -> None:
        self.row.root_cause = cause
        if reason == "Pending":
            detail = f"couldn't assign flavors to pod set {self.pod_set}: {detail}"
        self.workload.set_condition("QuotaReserved", False, reason, detail)
        self.workload.put()
        self.workload.report(_ADMISSION, reason, detail, "Admission", warning=True)

    def reserve(self) -> None:
        """Reserve quota. The change is emitted with the Workload's next version."""
        queue = self.pool.name
        self.row.quota_reserved_at, self.row.flavor = moment(self.scene.now), queue
        assignment = {"name": self.pod_set, "count": self.count, "flavors": {GPU: queue}}
        self.workload.update("status", admission={"clusterQueue": queue, "podSetAssignments": [assignment]})
        self.workload.set_condition(
            "QuotaReserved", True, "QuotaReserved", f"Quota reserved in ClusterQueue {queue}"
        )
        if "Evicted" in self.workload.conditions:
            self.workload.set_condition("Evicted", False, "QuotaReserved")
            self.workload.set_condition(
                "Requeued", True, "BackoffFinished", "The workload backoff was finished"
            )

    def admit(self) -> Steps:
        """Admit the job, and let its controller create the pods."""
        yield self.scene.between(0.05, 0.5)
        if self.row.quota_reserved_at is None:
            self.reserve()
        self.row.admitted_at = moment(self.scene.now)
        waited = (self.row.admitted_at - (self.row.quota_reserved_at or self.row.admitted_at)).seconds
        self.workload.set_condition("Admitted", True, "Admitted", "The workload is admitted")
        self.workload.set_condition("PodsReady", False, "WaitForStart", "Not all pods are ready or succeeded")
        self.workload.put()
        message = f"Admitted by ClusterQueue {self.pool.name}, wait time since reservation was {waited}s"
        self.workload.report(_ADMISSION, "Admitted", message, "Admission")
        self._suspend(False)
        yield self.scene.between(0.1, 0.6)
        self._create_pods()
        yield self.scene.between(0.05, 0.3)

    def _create_pods(self) -> None:
        job, owner, previous = self.job, self.job, self.pods
        if job.kind == "MPIJob":
            labels = {"training.kubeflow.org/job-name": job.name, "training.kubeflow.org/job-role": "worker"}
        elif job.kind == "JobSet":
            labels = {
                "jobset.sigs.k8s.io/jobset-name": job.name,
                "jobset.sigs.k8s.io/replicatedjob-name": "worker",
            }
            child = previous[0].owner if previous else None
            owner = child or Resource(
                self.scene, "Job", f"{job.name}-worker-0", job.namespace, labels=labels, owner=job
            )
            if child is None:
                owner.put(spec=job_spec(self.template, self.count))
        else:
            labels = {"batch.kubernetes.io/job-name": job.name}
        labels |= {"kueue.x-k8s.io/podset": self.pod_set, "kueue.x-k8s.io/local-queue-name": self.queue}
        template = self.template.but(labels=labels)
        self.pods = create_pods(self.scene, template, owner, self.count, replacing=previous)

    def note_binding(self) -> None:
        """A gang is scheduled when its last pod is."""
        self.row.scheduled_at = moment(max(pod.scheduled_at or 0 for pod in self.pods))

    def start(self, pull: float = 0) -> Steps:
        self.note_binding()
        yield from start(self.pods, pull)
        self.row.ready_at = moment(self.scene.now)
        self.workload.set_condition("PodsReady", True, "Started", "All pods reached readiness")
        self.workload.put()

    def evict(self, reason: str, message: str) -> None:
        self.row.evicted_at, self.row.eviction_reason = moment(self.scene.now), reason
        self.workload.set_condition("Evicted", True, reason, message)
        self.workload.put()
        self.workload.report("kueue-workload-controller", f"EvictedDueTo{reason}", message, "Eviction")
        self._suspend(True)
        for pod in self.pods:
            pod.delete()
        self.workload.set_condition("QuotaReserved", False, "Pending", message)
        self.workload.set_condition("Admitted", False, "NoReservation", "The workload has no reservation")
        self.workload.set_condition("Requeued", False, reason, message)
        self.workload.put(status={"requeueState": {"count": self.attempts}})
        self._begin_attempt()

    def time_out(self) -> None:
        self.evict(
            "PodsReadyTimeout", f"Exceeded the PodsReady timeout {self.job.namespace}/{self.workload.name}"
        )

    def complete(self) -> None:
        for pod in self.pods:
            pod.exit()
        kind, reason = {
            "Job": ("Complete", "CompletionsReached"),
            "JobSet": ("Completed", "AllJobsCompleted"),
            "MPIJob": ("Succeeded", "MPIJobSucceeded"),
        }[self.job.kind]
        self.job.set_condition(kind, True, reason)
        self.workload.set_condition("Finished", True, "Succeeded", "Job finished successfully")
        self.delete()

    def delete(self) -> None:
        self.row.deleted_at = moment(self.scene.now)
        remove(self.pods)
        for resource in (self.job, self.workload):
            if resource.deleted_at is None:
                resource.delete()
