"""A pod's life cycle, and the record of what held it up."""

from collections import Counter

from whypending.simulate.truth import ImagePullTruth, PodTruth
from whypending.simulate.world.cluster import Scene
from whypending.simulate.world.nodes import Node
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.templates import TEAM_LABEL, Template
from whypending.simulate.world.times import Json, go_duration, moment, stamp

WAITING_FOR_NODE = "waiting_for_node"


class Pod(Resource):
    def __init__(
        self,
        scene: Scene,
        template: Template,
        owner: Resource | None = None,
        *,
        name: str | None = None,
        replaces: "Pod | None" = None,
    ) -> None:
        name = name or f"{owner.name if owner else template.app}-{scene.suffix()}"
        labels = {TEAM_LABEL: template.team, **template.labels} if template.team else template.labels
        super().__init__(scene, "Pod", name, template.namespace, labels=labels, owner=owner)
        self.template = template
        self.episode = scene.episode
        self.wait_id: str = replaces.wait_id if replaces and replaces.node is None else self.uid
        self.node: Node | None = None
        self.wait_started_at = scene.now
        self.scheduled_at: float | None = None
        self.ready_at: float | None = None
        self.released_at: float | None = None
        # Each cause with the time at which it began. It lasts until the next.
        self.holds: list[tuple[float, str]] = []
        # If the current scale-up is a retry, the class of the failure before it.
        self.retrying: str | None = None
        self.failure: str | None = None
        # A reason given for every node that passes the other filters, such as a volume's zone.
        self.refusal: str | None = None
        # A reason given before any node is tried, such as an unbound claim.
        self.precondition: str | None = None
        self.restarts = 0
        self._started_at = scene.now
        self.fields = {"spec": template.spec, "status": {"phase": "Pending"}}
        if self.world.truth:
            self.world.registry(AllPods).append(self)

    def hold(self, cause: str) -> None:
        """Record that this is now why the pod waits. The first cause is dated from the pod's creation."""
        if not self.holds:
            self.holds.append((self.created_at, cause))
        elif self.holds[-1][1] != cause:
            self.holds.append((self.world.now, cause))

    def blame_scale_up(self, cause: str) -> None:
        """Record that its scale-up failed.

        All the time spent waiting for that scale-up goes to this cause.
        """
        if self.holds and self.holds[-1][1] == WAITING_FOR_NODE:
            self.holds[-1] = (self.holds[-1][0], cause)
        elif self.deleted_at is None:
            self.hold(cause)
        self.retrying = cause

    def occupy(self, node: Node) -> None:
        self.node, self.scheduled_at = node, self.world.now
        node.pods[self.uid] = self.template
        self._charge(node, 1)
        self.update("spec", nodeName=node.name)
        self.fields["status"] = {"phase": "Pending"}
        self.conditions.pop("PodScheduled", None)
        self.set_condition("PodScheduled", True)

    def _charge(self, node: Node, sign: int) -> None:
        node.used_millicores += sign * 1000 * self.template.cores
        node.used_memory_gi += sign * self.template.memory_gi
        node.used_gpus += sign * self.template.gpus
        self.world.verdicts.clear()

    def _release(self) -> None:
        self.released_at = self.released_at or self.world.now
        if self.node and self.node.pods.pop(self.uid, None):
            self._charge(self.node, -1)

    def kubelet_event(self, reason: str, message: str, *, warning: bool = True) -> None:
        self.event("kubelet", reason, message, warning=warning)

    def routine_event(self, reason: str, message: str) -> None:
        if self.world.fleet.routine_events:
            self.kubelet_event(reason, message, warning=False)

    def pulled(self, seconds: float) -> None:
        took, image = go_duration(seconds), self.template.image
        size = int(seconds * 55e6)
        message = (
            f'Successfully pulled image "{image}" in {took} ({took} including waiting). '
            f"Image size: {size} bytes."
        )
        self.kubelet_event("Pulled", message, warning=False)
        if self.world.truth:
            row = ImagePullTruth(
                **self.scene.origin, pod_uid=self.uid, image=image, seconds=round(seconds, 3)
            )
            self.world.truth.image_pulls.append(row)

    def _set_container(self, phase: str, state: Json, last: Json | None = None, ready: bool = False) -> None:
        container = {"name": "main", "ready": ready, "restartCount": self.restarts, "state": state}
        if last:
            container["lastState"] = last
        self.set_condition("Ready", ready)
        self.update("status", phase=phase, containerStatuses=[container])

    def start(self, *, ready: bool = True) -> None:
        if self.node is None:
            raise AssertionError(f"{self.episode}: {self.name} is started but not bound")
        self._started_at = self.world.now
        if not self.has_had("Pulled"):
            self.routine_event(
                "Pulled", f'Container image "{self.template.image}" already present on machine'
            )
        self.routine_event("Created", "Created container: main")
        self.routine_event("Started", "Started container main")
        if ready:
            self.ready_at = self.ready_at or self.world.now
        self._set_container("Running", {"running": {"startedAt": stamp(self.world.now)}}, ready=ready)
        self.put()

    def stall(self, reason: str, message: str = "") -> None:
        """The container cannot be created."""
        self._set_container(
            "Pending", {"waiting": {"reason": reason, **({"message": message} if message else {})}}
        )
        self.put()

    def _terminated(self, code: int, reason: str, message: str) -> Json:
        state = {"exitCode": code, "reason": reason, "startedAt": stamp(self._started_at)}
        state["finishedAt"] = stamp(self.world.now)
        return {"terminated": state | ({"message": message} if message else {})}

    def crash(self, code: int, reason: str = "Error", message: str = "") -> float:
        """The container exits and will be restarted. Returns the back-off."""
        pause = min(10 << min(self.restarts, 5), 300)
        subject = f"{self.name}_{self.namespace}({self.uid})"
        waiting = {
            "reason": "CrashLoopBackOff",
            "message": f"back-off {go_duration(pause)} restarting failed container=main pod={subject}",
        }
        self._set_container("Running", {"waiting": waiting}, self._terminated(code, reason, message))
        self.put()
        self.kubelet_event("BackOff", f"Back-off restarting failed container main in pod {subject}")
        self.restarts += 1
        return pause

    def exit(self, code: int = 0, reason: str = "", message: str = "") -> None:
        """The container exits for good."""
        state = self._terminated(code, reason or ("Error" if code else "Completed"), message)
        self._set_container("Failed" if code else "Succeeded", state)
        self._release()
        self.put()

    def reject(self, reason: str, message: str) -> None:
        """The kubelet refuses a pod that is already bound."""
        self.update("status", phase="Failed", reason=reason, message=message)
        self._release()
        self.put()
        self.kubelet_event(reason, message)

    def disrupt(self, failure: str, reason: str, message: str) -> None:
        self.failure = failure
        self.set_condition("DisruptionTarget", True, reason, message)

    def ask_to_stop(self) -> None:
        grace = 30 if self.node and self.uid in self.node.pods else 0
        self.metadata.setdefault("deletionTimestamp", stamp(self.world.now + grace))
        self.metadata.setdefault("deletionGracePeriodSeconds", grace)

    def delete(self) -> None:
        if self.fields["status"]["phase"] == "Running":
            self.routine_event("Killing", "Stopping container main")
        self.ask_to_stop()
        self._release()
        super().delete()

    def as_truth(self) -> PodTruth:
        ended_at = self.scheduled_at or self.deleted_at
        until = ended_at or self.world.now
        spent: Counter[str] = Counter()
        for (since, cause), (next_at, _) in zip(self.holds, [*self.holds[1:], (until, "")], strict=False):
            spent[cause] += int(next_at) - int(since)
        root_cause = None
        if self.holds:
            root_cause = spent.most_common(1)[0][0] if ended_at else self.holds[-1][1]
            if not ended_at and root_cause == WAITING_FOR_NODE:
                root_cause = self.retrying or root_cause
        top = self.owner
        while top and top.owner:
            top = top.owner
        return PodTruth(
            **self.scene.origin,
            uid=self.uid,
            namespace=self.template.namespace,
            name=self.name,
            episode=self.episode,
            wait_id=self.wait_id,
            team=self.template.team or self.template.namespace,
            gpus=self.template.gpus,
            priority=self.template.priority,
            workload_kind=top.kind if top else None,
            workload=top.name if top else None,
            excluded_reason=self.template.excluded_reason,
            created_at=moment(self.created_at),
            started_at=moment(self.wait_started_at),
            scheduled_at=moment(self.scheduled_at) if self.scheduled_at else None,
            ready_at=moment(self.ready_at) if self.ready_at else None,
            ended_at=moment(self.released_at) if self.released_at else None,
            deleted_at=moment(self.deleted_at) if self.deleted_at else None,
            node=self.node.name if self.node else None,
            outcome="scheduled" if self.node else "abandoned" if self.deleted_at else "pending",
            wait_seconds=int(until) - int(self.wait_started_at),
            root_cause=root_cause,
            seconds_by_cause={cause: float(seconds) for cause, seconds in spent.items()},
            failure=self.failure,
        )


class AllPods(list[Pod]):
    """Every pod that a cluster has had. It is filled only if the truth is being recorded."""
