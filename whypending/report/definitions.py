"""The terms of the report, which every form carries with it."""

DEFINITIONS = {
    "Time to schedule": (
        "From a pod's creation, or the lifting of its last gate, to its binding to a node. A pod that "
        "replaces an unscheduled one continues its wait, which counts once. A wait belongs to the period in "
        "which it began. GPU work is any pod that asks for an accelerator or a slice of one."
    ),
    "Time to start": (
        "From a job's first submission until all the pods that it needs at once are ready, with its time in "
        "a queue."
    ),
    "Lower bound (≥)": (
        "A wait that is still pending, or was abandoned, counts at its length so far. A figure that "
        "it could still raise is marked."
    ),
    "Target": (
        "A wait meets a target if it was scheduled in time, and misses it once it is past the time, "
        "scheduled or not. A shorter wait that is pending or abandoned is undecided, and is left out of "
        "the share. A target is met only if it would be with every undecided wait a miss. "
        "There is no verdict on fewer than 20 waits, or where one late wait would decide it."
    ),
    "Error budget": "The misses that a target allows among the decided waits. Over 100% used, it is missed.",
    "GPU-hours waiting": (
        "Whole GPUs asked for, times the hours until the pod started, in the period in which those hours "
        "passed. A job that is queued, or whose pods are refused, waits although it has no pods yet."
    ),
    "Fault": (
        "Any cause of waiting but three: standing in a batch queue, a scale-up that is within its time, "
        "and routine scheduling and start-up. Waiting for room in a full cluster is counted, and is ranked "
        "after anything that was broken."
    ),
    "GPU-hours held and idle": (
        "A GPU is held while it is given to a pod, busy or not. It is idle while it could be and is not."
    ),
    "GPU-hours unusable": (
        "GPUs on registered nodes that could not be allocated, sampled every five minutes: broken, or on "
        "a node that was starting, cordoned or lost. Machines that never joined are not included."
    ),
    "Scale-up success": "Every node asked for became usable. Attempts with no known outcome are left out.",
    "Incident": "Failures that share a cause, however many pods they hit. It ends after 30 quiet minutes.",
}
