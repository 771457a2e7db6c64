"""Messages that suggest a class but do not prove it.

A cause based only on one of these is marked `inferred`.
"""

# Each expression sees the message alone, in any case. Its sentence says what else may be true.
DOUBTS = {
    "(liveness|startup) probe (failed|errored)": (
        "No event says that the probe restarted it, and a healthy container may fail a few as it starts."
    ),
    "node not registered with cluster": "Karpenter says this of every new machine for its first minutes.",
    "has the required offering": (
        "Karpenter also says this for some minutes after the cloud has refused such machines, and then "
        "waiting does help. Look for an InsufficientCapacityError event."
    ),
    "no instance type has enough resources": (
        "Karpenter also says this while the cloud is out of the machines that fit, and when they would pass "
        "a pool's limits."
    ),
    r"queue \S+ is inactive$": "Kueue says this of a stopped queue as well as of a broken one.",
    "capacity is not found": "The autoscaler also says this when the groups that fit are full or in backoff.",
    "instance types were unavailable during launch": (
        "Karpenter says this after any recent refusal, one for quota too. The first failure's error tells."
    ),
    r"insufficient \S+, \d+ insufficient .*didn't match node selector": (
        "A scheduler this old counts shortages on nodes that the pod does not select, too."
    ),
    "against uninitialized": "Karpenter says this of every new node until it is initialised.",
    "marking for deletion pod|deleting due to noexecute": (
        "Kubernetes says this when a node stops answering, and when someone gives it a NoExecute taint."
    ),
    "observed a panic": "A controller that panics on one object may go on serving others.",
    "eviction api: evicting": "Any client can evict a pod, a descheduler or a vertical autoscaler too.",
}
DOUBTFUL = f"(?i){'|'.join(DOUBTS)}"
