"""cluster-autoscaler, Karpenter and CoreWeave's pools: asking for nodes, and what comes of it."""

from collections import Counter
from collections.abc import Generator, Sequence

from whypending.simulate.truth import ScaleUpTruth
from whypending.simulate.world.clouds import GPU
from whypending.simulate.world.nodes import POD_SLOTS, Node
from whypending.simulate.world.pods import WAITING_FOR_NODE, Pod
from whypending.simulate.world.pool_specs import KARPENTER, SELF_MANAGED
from whypending.simulate.world.pools import AutoscaledPools, Pool, publish_coreweave_pool, retire, set_limit
from whypending.simulate.world.refusals import REFUSALS
from whypending.simulate.world.resources import Resource
from whypending.simulate.world.scheduler import bind, misfit, turn_away
from whypending.simulate.world.status import publish_status, status_map
from whypending.simulate.world.times import MINUTE, Steps, go_duration, moment

AUTOSCALER = "cluster-autoscaler"
PROVISION_TIME = 15 * MINUTE
_UNREGISTERED = "Node not registered with cluster"


def set_state(pool: Pool, state: str, error: tuple[str, str] = ("", "")) -> None:
    """Change the group's entry in the autoscaler's status.

    Karpenter's pools and self-managed groups have none.
    """
    pool.state, pool.state_since, pool.error = state, pool.scene.now, error
    if pool.manager not in (KARPENTER, SELF_MANAGED):
        pool.scene.world.registry(AutoscaledPools)[pool.group] = pool
        publish_status(pool.scene.world)


def _about_pod(pool: Pool) -> str:
    return "Pod" if pool.cloud.name == "gke" else "pod"


class ScaleUp:
    """One request for nodes. With Karpenter it is a claim for each node."""

    def __init__(self, pool: Pool, pods: Sequence[Pod], count: int) -> None:
        self.pool, self.scene, self.count = pool, pool.scene, count
        self.pods: list[Pod] = []
        self.triggered_at = pool.scene.now
        self.machines = [pool.launch() for _ in range(count)]
        self.nodes: list[Node] = []
        self.claims: list[Resource] = []
        self.rows = [self._row(1) for _ in range(count)] if pool.manager == KARPENTER else [self._row(count)]
        if pool.scene.world.truth:
            pool.scene.world.truth.scale_ups.extend(self.rows)
        self.add_pods(pods)

    def _row(self, count: int) -> ScaleUpTruth:
        pool = self.pool
        return ScaleUpTruth(
            **self.scene.origin,
            autoscaler=KARPENTER if pool.manager == KARPENTER else AUTOSCALER,
            node_group=pool.group,
            node_pool=pool.name,
            zone=pool.zone,
            instance_type=pool.machine.type,
            spot=pool.spot,
            compact_placement=pool.compact,
            requested_nodes=count,
            triggered_at=moment(self.triggered_at),
        )

    def add_pods(self, pods: Sequence[Pod]) -> None:
        for index, pod in enumerate(pods):
            pod.hold(WAITING_FOR_NODE)
            self.rows[index % len(self.rows)].pod_uids.append(pod.uid)
        self.pods.extend(pods)

    def _tell_status(self, reason: str, message: str, *, warning: bool = False) -> None:
        if self.pool.manager != SELF_MANAGED:
            status_map(self.scene.world).event(AUTOSCALER, reason, message, warning=warning)

    def ask(self) -> None:
        """Emit the event that cluster-autoscaler writes before it calls the cloud, even if the call then
        fails."""
        pool = self.pool
        sizes = f"size to {pool.target + self.count} instead of {pool.target} (max: {pool.max_size})"
        self._tell_status("ScaledUpGroup", f"Scale-up: setting group {pool.group} {sizes}")

    def announce(self, told: int | None = None) -> None:
        """Ask the cloud. Only the first `told` pods get an event of their own."""
        pool = self.pool
        before, pool.target = pool.target, pool.target + self.count
        set_limit(pool, max(pool.max_size, pool.target))
        if pool.manager == KARPENTER:
            self.claims = [self._claim(index) for index in range(self.count)]
            for index, pod in enumerate(self.pods[:told]):
                claim = self.claims[index % self.count]
                pod.event(KARPENTER, "Nominated", f"Pod should schedule on: nodeclaim/{claim.name}")
            return
        limit = f"(max: {pool.max_size})"
        sizes = f"size set to {pool.target} instead of {before} {limit}"
        self._tell_status("ScaledUpGroup", f"Scale-up: group {pool.group} {sizes}")
        message = f"{_about_pod(pool)} triggered scale-up: [{{{pool.group} {before}->{pool.target} {limit}}}]"
        for pod in self.pods[:told]:
            pod.event(AUTOSCALER, "TriggeredScaleUp", message)
        pool.unregistered = 0 if pool.cloud.name == "coreweave" else self.count
        set_state(pool, "InProgress")
        publish_coreweave_pool(pool)

    def _claim(self, index: int) -> Resource:
        pool = self.pool
        name = self.rows[index].claim = f"{pool.name}-{self.scene.suffix()}"
        claim = Resource(self.scene, "NodeClaim", name, labels=pool.labels, owner=pool.resource)
        claim.set_condition("Launched", None, "AwaitingReconciliation", "object is awaiting reconciliation")
        claim.put(spec={"taints": [taint._asdict() for taint in pool.taints]})
        return claim

    def launch(self) -> Steps:
        yield self.scene.between(2, 5)
        for claim, (_, provider_id) in zip(self.claims, self.machines, strict=False):
            claim.set_condition("Launched", True, "Launched")
            claim.set_condition("Registered", None, "NodeNotFound", _UNREGISTERED)
            claim.set_condition("Initialized", None, "NodeNotFound", _UNREGISTERED)
            claim.put(status={"providerID": provider_id})

    def _update_claims(self, initialized: bool | None, reason: str, message: str = "") -> None:
        for claim, node in zip(self.claims, self.nodes, strict=False):
            node.claim = claim
            claim.set_condition("Registered", True, "Registered")
            claim.set_condition("Initialized", initialized, reason, message)
            claim.update("status", nodeName=node.name)
            claim.put()

    @property
    def waiting(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.node is None and pod.deleted_at is None]

    def register(self, count: int | None = None, *, suspect: bool = False) -> Steps:
        yield from self.launch()
        yield self.scene.between(*self.pool.cloud.boot_seconds) * self.pool.slowness
        for index, identity in enumerate(self.machines[:count]):
            node = self.pool.register(suspect=suspect, identity=identity)
            node.publish()
            self.nodes.append(node)
            self.rows[index % len(self.rows)].node_uids.append(node.uid)
        self.pool.unregistered = max(self.pool.unregistered - len(self.nodes), 0)
        self._update_claims(None, "NodeNotReady", "Node status is NotReady")
        yield self.scene.between(0.1, 1)
        turn_away(self.waiting)

    def turn_ready(self) -> Steps:
        yield self.scene.between(12, 35)
        for node in self.nodes:
            node.turn_ready()
            node.publish()
        if self.pool.machine.gpus:
            self._update_claims(
                None, "ResourceNotRegistered", f'Resource "{GPU}" was requested but not registered'
            )
            yield self.scene.between(0.1, 1)
            turn_away(self.waiting)

    def put_to_use(self) -> Steps:
        """The GPUs appear, and the pods that fit are bound."""
        if self.pool.machine.gpus:
            yield self.scene.between(15, 70)
            for node in self.nodes:
                node.advertise_gpus()
                node.publish()
        self._update_claims(True, "Initialized")
        if len(self.nodes) == self.count:
            if self.rows[0].outcome == "in_progress":
                self._end("succeeded")
            set_state(self.pool, "NoActivity")
            publish_coreweave_pool(self.pool)
        yield self.scene.between(0.2, 2)
        for pod in self.waiting:
            bind(pod, self.nodes)

    def succeed(self, count: int | None = None) -> Steps:
        yield from self.register(count)
        yield from self.turn_ready()
        yield from self.put_to_use()

    def _end(self, outcome: str, cause: str | None = None) -> None:
        for row in self.rows:
            row.outcome, row.failure_class, row.ended_at = outcome, cause, moment(self.scene.now)

    def fail(self, cause: str) -> None:
        """Record the failure in the truth. The caller emits whatever events the cluster would show."""
        usable = [node for node in self.nodes if node.gpus]
        self._end("partial" if usable else "failed", cause)
        for node in self.nodes:
            node.row.failure = None if usable else cause
        for pod in self.pods:
            if pod.node is None:
                pod.blame_scale_up(cause)

    def withdraw(self) -> None:
        """Lower the pool's target to the nodes that it has, and delete the claims that got no Node."""
        self.pool.target = len(self.pool.nodes)
        self.pool.unregistered = self.pool.long_unregistered = 0
        for claim in self.claims[len(self.nodes) :]:
            claim.delete()

    def refuse(self, cause: str) -> None:
        """The cloud refuses the machines that have not come."""
        pool, refusal = self.pool, REFUSALS[self.pool.cloud.name, cause]
        text = refusal.text.format(type=pool.machine.type, zone=pool.zone, instance=self.machines[-1][0])
        missing = self.count - len(self.nodes)
        self.fail(cause)
        if pool.manager == KARPENTER:
            error = f"creating instance, insufficient capacity, with fleet error(s), {text}"
            for claim in self.claims:
                message = f"NodeClaim {claim.name} event: {error[:300]}"
                claim.event(KARPENTER, "InsufficientCapacityError", message, warning=True)
        elif refusal.code:
            message = f"Failed adding {missing} nodes to group {pool.group} due to {refusal.code}"
            self._tell_status("ScaleUpFailed", f"{message}; source errors: {text}", warning=True)
        else:
            message = f"Scale-up failed for group {pool.group}: failed to increase node group size: {text}"
            self._tell_status("FailedToScaleUpGroup", message, warning=True)
        for pod in self.waiting if refusal.summary else ():
            if pod.has_had("TriggeredScaleUp"):
                message = (
                    f"Node scale up in zones {pool.zone} associated with this pod failed: {refusal.summary}."
                )
                pod.event(
                    AUTOSCALER,
                    "FailedScaleUp",
                    f"{message} Pod is at risk of not being scheduled.",
                    warning=True,
                )
        self.withdraw()
        set_state(pool, "Backoff", (refusal.code.partition(".")[2] or "cloudProviderError", text))

    def time_out(self) -> None:
        """cluster-autoscaler gives up.

        Its message says "failed to register" even if the nodes did register.
        """
        pool, waited = self.pool, go_duration(self.scene.now - self.triggered_at)
        message = f"Nodes added to group {pool.group} failed to register within {waited}"
        self._tell_status("ScaleUpTimedOut", message, warning=True)
        pool.long_unregistered, pool.unregistered = pool.unregistered, 0
        set_state(
            pool, "Backoff", ("timeout", f"Scale-up timed out for node group {pool.group} after {waited}")
        )

    def remove_unregistered(self) -> None:
        for _, provider_id in self.machines[len(self.nodes) :]:
            self._tell_status("DeleteUnregistered", f"Removed unregistered node {provider_id}")
        self.withdraw()
        publish_status(self.scene.world)


def notice(pool: Pool, pods: Sequence[Pod]) -> Steps:
    """The scheduler rejects new pods, and time passes until the autoscaler's next loop sees them."""
    turn_away(pods, WAITING_FOR_NODE)
    yield pool.scene.between(1, 4) if pool.manager == KARPENTER else pool.scene.between(30, 40)


def request(pool: Pool, pods: Sequence[Pod], count: int | None = None, told: int | None = None) -> ScaleUp:
    """Ask for `count` nodes, or for as many as the pods' GPUs need."""
    needed = -(-sum(pod.template.gpus for pod in pods) // (pool.machine.gpus or 1))
    scale_up = ScaleUp(pool, pods, count or max(needed, -(-len(pods) // POD_SLOTS)))
    scale_up.announce(told)
    return scale_up


def provision(pool: Pool, pods: Sequence[Pod]) -> Generator[float, None, ScaleUp]:
    """A healthy scale-up for new pods, through to their binding."""
    yield from notice(pool, pods)
    scale_up = request(pool, pods)
    yield from scale_up.succeed()
    return scale_up


def decline(pool: Pool, pods: Sequence[Pod]) -> None:
    """Emit NotTriggerScaleUp.

    cluster-autoscaler does not test the pod against a group in backoff or at its maximum.
    """
    for pod in pods:
        reasons: Counter[str] = Counter()
        for group in pool.scene.world.registry(AutoscaledPools).values():
            if group.state == "Backoff":
                reasons["in backoff after failed scale-up"] += 1
            elif group.target >= group.max_size:
                reasons["max node group size reached"] += 1
            else:
                unfit = misfit(pod.template, group.cloud, group.taints, group.labels)
                if unfit or pod.template.gpus > group.machine.gpus:
                    reasons[unfit or f"Insufficient {GPU}"] += 1
        listed = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
        pod.event(AUTOSCALER, "NotTriggerScaleUp", f"{_about_pod(pool)} didn't trigger scale-up: {listed}")


def wind_down(pool: Pool) -> Steps:
    """Remove a pool's nodes once they have been unneeded for ten minutes, and stop listing its group."""
    if pool.nodes:
        yield 10 * MINUTE + pool.scene.between(0, 20)
        yield from retire(pool)
    if pool.state != "NoActivity":
        set_state(pool, "NoActivity")
    pool.scene.world.registry(AutoscaledPools).pop(pool.group, None)
