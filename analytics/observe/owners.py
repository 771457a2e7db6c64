"""What a pod's own labels say about the workload that it belongs to, and its role there."""

import polars as pl

from whypending.analytics.providers import label

_ROLE_LABELS = (
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/group",
    "training.kubeflow.org/job-role",
    "training.kubeflow.org/replica-type",
    "volcano.sh/task-spec",
    "kueue.x-k8s.io/podset",
)


def gang(kind: str | pl.Expr, name: str | pl.Expr) -> pl.Expr:
    """A key for a job that is the same for its pods, its admissions and the job object itself."""
    return pl.concat_str("namespace", kind, name, separator="/")


def top_owner() -> dict[str, pl.Expr]:
    """`workload_kind`, `workload` and `role`, from the pod alone, so that its owners need not be watched."""
    labels, kind, owner = pl.col("labels"), pl.col("owner_kind"), pl.col("owner_name")
    # Most pods have none of these labels, so rule them all out with one cheap search first.
    grouped = pl.when(
        labels.str.contains_any(["sigs.k8s.io/", "ray.io/", "kubeflow.org/", "volcano.sh/", "kueue."])
    ).then(labels)
    template_hash = label(pl.when(kind == "ReplicaSet").then(labels), "pod-template-hash")
    operator = label(grouped, "training.kubeflow.org/operator-name")
    candidates = [
        (pl.lit("JobSet"), label(grouped, "jobset.sigs.k8s.io/jobset-name")),
        (pl.lit("LeaderWorkerSet"), label(grouped, "leaderworkerset.sigs.k8s.io/name")),
        (
            label(grouped, "ray.io/originated-from-crd"),
            pl.when(label(grouped, "ray.io/originated-from-crd").is_not_null()).then(
                label(grouped, "ray.io/originated-from-cr-name")
            ),
        ),
        (pl.lit("RayCluster"), label(grouped, "ray.io/cluster")),
        (
            pl.lit("MPIJob"),
            pl.when(operator.str.starts_with("mpi")).then(label(grouped, "training.kubeflow.org/job-name")),
        ),
        (pl.lit("Deployment"), owner.str.strip_suffix(pl.lit("-") + template_hash)),
        (kind, pl.when(kind != "Node").then(owner)),
    ]
    return {
        "workload_kind": pl.coalesce(pl.when(name.is_not_null()).then(of) for of, name in candidates),
        "workload": pl.coalesce(name for _, name in candidates),
        "role": pl.coalesce(label(grouped, key) for key in _ROLE_LABELS),
    }
