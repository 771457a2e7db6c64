"""Checks what happens to a pod before the scheduler sees it: API server admission, scheduling gates and
claims."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from whypending.check.forecasts import Notes, Verdict
from whypending.check.manifests import Manifest, PodSet, Workload
from whypending.explain import wording
from whypending.model import packed
from whypending.present.clusters import Cluster
from whypending.present.rows import Object, OpenFault, Sample

_DEFAULT_SCHEDULER = "default-scheduler"
# These providers' API servers add a toleration for each extended resource that a pod requests.
_ADD_TOLERATIONS = ("gke", "aks", "eks")


class Admitter:
    def __init__(self, cluster: Cluster, manifest: Manifest, workload: Workload, notes: Notes) -> None:
        self._cluster, self._manifest, self._workload, self._notes = cluster, manifest, workload, notes
        self._samples = cluster.rows(Sample)

    def pod_sets(self) -> list[PodSet]:
        """The pod sets as the scheduler would see them after admission, those with the most GPUs first."""
        workload, notes = self._workload, self._notes
        if workload.is_suspended and not workload.queue:
            fix = "Resume it after you submit it, or label it with its queue."
            notes.block("never", "job_suspended", "It is suspended, and names no queue to resume it.", fix)
        for name in workload.storage_classes:
            self._require("StorageClass", name, "pvc_unbound")
        for each in workload.pod_sets:
            notes.not_checked += each.unread
            self._weigh_spec(each)
            self._weigh_volumes(each)
        found = [
            self._with_toleration(self._with_priority(self._with_claims(it))) for it in workload.pod_sets
        ]
        return sorted(found, key=lambda each: -each.pod.gpus)

    def lacks_namespace(self) -> bool:
        return self._cluster.has("Namespace") and not self._find("Namespace", self._workload.namespace)

    def may_add_tolerations(self) -> bool:
        """Whether this API server may add GPU tolerations. It does not if any recorded GPU pod lacks one."""
        return self._cluster.provider in _ADD_TOLERATIONS and not any(
            it.lacks_toleration for it in self._samples
        )

    def _weigh_spec(self, pod_set: PodSet) -> None:
        pod, notes = pod_set.pod, self._notes
        for refusal in pod_set.refusals:
            notes.block("never", "admission_denied", f"The API server refuses {refusal[0]}.", refusal[1])
        is_queued = bool(self._workload.queue)
        if gates := [it for it in packed.items(pod.gates) if not (is_queued and it.startswith("kueue."))]:
            summary = f"It has {wording.named('scheduling gate', gates)}."
            notes.block("waits", "scheduling_gated", summary, "Make sure that a controller lifts it.")
        if pod.scheduler not in (None, "", _DEFAULT_SCHEDULER):
            if any(it.scheduler == pod.scheduler and it.was_bound for it in self._samples):
                notes.not_checked.append(f"the queues and rules of scheduler {pod.scheduler}")
            else:
                summary = f"No recent pod was placed by a scheduler called {pod.scheduler}."
                notes.block(
                    "unknown", "scheduler_absent", summary, "Check schedulerName, and that it runs here."
                )

    def _weigh_volumes(self, pod_set: PodSet) -> None:
        for name in packed.items(pod_set.pod.volume_claims):
            claim = self._require("PersistentVolumeClaim", name, "pvc_unbound")
            self._notes.not_checked.append("the zones and access modes of volumes")
            if claim and claim.phase != "Bound" and claim.storage_class:
                self._require("StorageClass", claim.storage_class, "pvc_unbound")
            if verdict := self._binding(name, claim):
                fix = "Read the claim's events, which say why it has no volume."
                self._notes.block(verdict, "pvc_unbound", f"PersistentVolumeClaim {name} is not bound.", fix)

    def _binding(self, name: str, claim: Object | None) -> Verdict | None:
        """The verdict for an unbound volume claim, or None if it holds nothing up.

        With WaitForFirstConsumer a claim is Pending until its first pod is scheduled, which is normal.
        """
        own = (self._workload.namespace, name)
        if any((it.namespace, it.subject) == own for it in self._cluster.rows(OpenFault)):
            return "waits"
        if claim is None or claim.phase not in ("Pending", "Lost"):
            return None
        if claim.phase == "Lost" or not claim.storage_class:
            return "waits"
        if not (of_class := self._find("StorageClass", claim.storage_class)):
            return "unknown"
        return "waits" if packed.value_of(of_class.details, "volumeBindingMode") == "Immediate" else None

    def _with_claims(self, pod_set: PodSet) -> PodSet:
        """Adds the GPUs of the pod's ResourceClaims to its requests, so that they are counted like any
        others."""
        pod, gpus, resource = pod_set.pod, 0, None
        for times, claim in self._claims(pod_set):
            self._notes.not_checked.append("which devices its claims select")
            for name, amount in packed.amounts(claim.capacity).items():
                gpus, resource = gpus + times * amount, name
        if not gpus or pod.gpus:
            return pod_set
        resources = ",".join(filter(None, (pod.resources, f"{resource}={gpus}")))
        claiming = structs.replace(pod, gpus=gpus, gpu_resource=resource, resources=resources)
        return replace(pod_set, pod=claiming, claims_gpus=True)

    def _claims(self, pod_set: PodSet) -> Iterator[tuple[int, Object]]:
        for name, times in packed.amounts(pod_set.pod.claim_templates).items():
            if found := self._require("ResourceClaimTemplate", name, "device_claim_unallocatable"):
                yield times, found
        for name in packed.items(pod_set.pod.resource_claims):
            if found := self._require("ResourceClaim", name, "device_claim_unallocatable"):
                # Several pods that share one claim also share its GPUs, so count them only for a single pod.
                yield int(pod_set.count == 1), found

    def _with_priority(self, pod_set: PodSet) -> PodSet:
        if not (name := pod_set.pod.priority_class):
            return pod_set
        priority = next((it.priority for it in self._samples if it.priority_class == name), None)
        (self._notes.not_checked if priority is None else self._notes.checked).append(f"PriorityClass {name}")
        return replace(pod_set, pod=structs.replace(pod_set.pod, priority=priority))

    def _with_toleration(self, pod_set: PodSet) -> PodSet:
        """Adds the tolerations that a managed API server would add.

        A cluster counts as managed only if the cloud's own agent pods run in it, since a self-managed cluster
        can run on the same cloud's machines.
        """
        pod = pod_set.pod
        is_managed = self.may_add_tolerations() and any(each.is_clouds_agent for each in self._samples)
        if not is_managed or pod_set.claims_gpus:
            return pod_set
        added = (f"{name}:NoSchedule" for name in pod_set.requests if "/" in name)
        tolerations = ",".join(filter(None, (pod.tolerations, *added)))
        return replace(pod_set, pod=structs.replace(pod, tolerations=tolerations))

    def _find(self, kind: str, name: str) -> Object | None:
        namespace = None if kind in ("Namespace", "StorageClass") else self._workload.namespace
        return self._cluster.named(kind, namespace, name) or self._manifest.companions.get(
            (kind, namespace, name)
        )

    def _require(self, kind: str, name: str, failure_class: str) -> Object | None:
        if found := self._find(kind, name):
            self._notes.checked.append(f"{kind} {name}")
        elif self._cluster.has(kind):
            near = (
                it for it in self._cluster.objects(kind) if it.namespace in (None, self._workload.namespace)
            )
            others = wording.listed((each.name or "" for each in near), 8)
            summary = f"There is no {kind} {name}." + (f" These exist: {others}." if others else "")
            self._notes.block("never", failure_class, summary, "Create it, or correct the name.")
        else:
            self._notes.not_checked.append(f"{kind} {name}")
        return found
