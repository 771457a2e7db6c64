"""A target as SQL, so that the report and the alerts cannot disagree on what it covers."""

from whypending.model.settings.report import TargetSettings

WANTS_A_GPU = {"time_to_schedule": "(gpus > 0 OR gpu_slices > 0)", "time_to_start": "(gpus > 0)"}


def covers(target: TargetSettings) -> str:
    """A condition on the rows of the view that the target measures."""
    wants_a_gpu = WANTS_A_GPU[target.measure]
    conditions = [{"gpu": wants_a_gpu, "other": f"{wants_a_gpu} IS NOT TRUE", "all": "true"}[target.work]]
    # The settings allow no quotation mark in a name.
    for key, name in target.narrowed_to().items():
        conditions.append(f"lower(workload_kind) = lower('{name}')" if key == "kind" else f"{key} = '{name}'")
    return " AND ".join(conditions)
