"""How a class behaves. The engine, the views and `explain` ask these, and keep no lists of classes.

Each category's module has its `USUAL` traits. A user's class takes those of its category.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

Incident = Literal["never", "if_long", "if_open_or_long", "at_once"]
Shared = Literal["workload", "namespace", "image", "queue", "node", "pool", "group", "gpu", "cluster"]
# The kinds of records that a conclusion can depend on, besides its subject, its owners and its scale-ups.
Basis = Literal[
    "nodes", "own_node", "affinity", "autoscaler_status", "autoscaler_health", "pools", "node_claims",
    "device_plugins",
    "gpu_holders", "port_holders", "peers", "namespace_pods",
    "volume_claims", "storage_classes", "resource_quotas", "queues", "gangs", "services",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Traits:
    # False for a wait that is how the system works, such as standing in a queue.
    is_fault: bool = True
    # Nothing is broken, and it ends when other work does or a node comes.
    ends_by_waiting: bool = False

    # For a waiting pod or job, this class is a verdict: a stated reason why it is not scheduled or admitted.
    is_verdict: bool = False
    # Time spent waiting for this reason counts as provisioning, and not as scheduling.
    is_provisioning: bool = False
    # The scheduler checks this before free resources, so it may describe nodes that the pod was never meant
    # for.
    is_early_filter: bool = False
    # The pod requests more of a resource than a node has free.
    is_shortage: bool = False
    # It may end when other pods give back their GPUs.
    lacks_room: bool = False
    # It shows that some node matched the pod's selector and tolerations, so a suitable pool exists.
    shows_own_pool: bool = False
    # Our own test of the pod against the nodes can confirm or correct it.
    is_checkable: bool = False
    new_node_helps: bool = False
    # Its advice is to obtain more machines, which the report gives only where none stood idle.
    wants_more_machines: bool = False
    # It stays the cause even if an autoscaler also refuses to scale up, because more nodes would not help.
    outranks_refusal: bool = False
    # The API server refuses to create the pods.
    refuses_creation: bool = False
    # Its fix is an edit to the pod's spec, which a Job does not allow.
    is_mended_in_spec: bool = False

    # When an autoscaler reports it, the scale-up has failed. Of several such reports, the one with the lowest
    # `generality` is the cause.
    fails_scale_up: bool = False
    generality: int = 0
    # The cloud gave a machine, and it did not become a usable node.
    is_broken_machine: bool = False

    # Of a subject's faults, the one with the lowest number explains the others: cloud, node, kubelet,
    # container.
    precedence: int = 180
    # It is chosen only if there is no other cause on record.
    is_last_resort: bool = False
    # On a node, it is the true cause of these faults of the node's pods.
    explains: tuple[str, ...] = ()
    # If a job has this class, the cause of its pods' failure is reported instead.
    defers_to_pods: bool = False
    # The queue will not try the job again.
    gives_up: bool = False
    # It is over as soon as it has happened.
    is_momentary: bool = False
    # It comes back repeatedly, as in a back-off, so a quiet period does not mean that it is over.
    recurs: bool = False
    # It takes a running pod away, and so explains what that pod did just before and after.
    is_disruption: bool = False
    # It keeps a container from starting, and is over once one has.
    blocks_start: bool = False
    # For a normal start-up step that is slow. It is a finding while it lasts. Once over, it counts as a
    # finding or a failure only if it took at least this long.
    counts_after: timedelta | None = None
    # It can be why a node was removed.
    ends_node: bool = False
    # It happens to nodes all the time, and is a failure only of the pods that it hits.
    is_routine_on_nodes: bool = False
    # Its name in `batch_interruptions`, if it can interrupt a running job.
    interruption: str | None = None

    # When its failures make an incident, and what they must share to belong to one.
    incident: Incident = "if_long"
    incident_subject: Shared = "workload"
    # A scale-up that fails with it is an incident even if no pod waited.
    is_incident_of_group: bool = False

    # The records that this cause depends on. A finding lists the missing ones under its limits, and `bundle`
    # includes the rest.
    rests_on: tuple[Basis, ...] = ()

    @property
    def is_ordinary(self) -> bool:
        """Whether work is only waiting its turn, with nothing broken.

        Such a cause always ranks below a real fault.
        """
        return not self.is_fault or (self.ends_by_waiting and not self.refuses_creation)
