"""A target as SQL, so that the report and the alerts cannot disagree on what it covers."""

from whypending.model.settings.report import TargetSettings

# A condition on a pod. It does not work for jobs, whose GPU slices are not recorded.
WANTS_A_GPU = "(gpus > 0 OR gpu_slices > 0)"
# With fewer waits than this there is no verdict, and the 95th percentile is only the longest wait.
FEW_WAITS = 20


def covers(target: TargetSettings) -> str:
    """A condition on the rows of the view that the target measures."""
    wants_a_gpu = WANTS_A_GPU if target.measure == "time_to_schedule" else "(gpus > 0)"
    conditions = [{"gpu": wants_a_gpu, "other": f"{wants_a_gpu} IS NOT TRUE", "all": "true"}[target.work]]
    # The settings allow no quotation mark in a name.
    for key, name in target.narrowed_to().items():
        conditions.append(f"lower(workload_kind) = lower('{name}')" if key == "kind" else f"{key} = '{name}'")
    return " AND ".join(conditions)
