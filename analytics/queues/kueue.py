"""Kueue. A Workload first gets its quota, then passes its admission checks, and may be evicted."""

import polars as pl

from whypending.analytics.queues.adapter import Queue

# Kueue finishes the old slice of an elastic job when it admits the new one.
_ENDED_WELL = ["Succeeded", "WorkloadSliceReplaced"]
_type, _is_true = pl.col("type"), pl.col("status") == "True"

ADAPTER = Queue(
    kind="Workload",
    step=pl.when(_type == "QuotaReserved")
    .then(pl.when(_is_true).then(pl.lit("reserved")).otherwise(pl.lit("waiting")))
    .when(_is_true & (_type == "Finished"))
    .then(pl.when(pl.col("why").is_in(_ENDED_WELL)).then(pl.lit("succeeded")).otherwise(pl.lit("failed")))
    .when(_is_true)
    .then(_type.replace_strict({"Admitted": "admitted", "Evicted": "evicted"}, default=None)),
    gate="kueue.x-k8s.io/admission",
    queue_labels=("kueue.x-k8s.io/local-queue-name", "kueue.x-k8s.io/queue-name"),
    check_kinds=("ProvisioningRequest",),
)
