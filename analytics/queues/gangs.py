"""Gang schedulers, which each keep a PodGroup. Only Volcano holds a group in a queue before it has pods."""

import polars as pl

from whypending.analytics.queues.adapter import Queue
from whypending.model.records import COSCHEDULING_GROUP, KAI_GROUP, KUBERNETES_GROUP, VOLCANO_GROUP

_phase = pl.col("phase").fill_null("Pending")
# A phase has no timestamp. If a group is already past Pending when first seen, assume that it did not wait.
_since = pl.when("is_first").then(pl.col("created_at").dt.strftime("%Y-%m-%dT%H:%M:%SZ")).fill_null("")

VOLCANO = Queue(
    name="volcano",
    kind=VOLCANO_GROUP,
    is_gang_scheduler=True,
    group_key="scheduling.k8s.io/group-name",
    queue_labels=("volcano.sh/queue-name",),
    # `Unschedulable` stays true long after the wait, so use the group's conditions only while it is Pending.
    conditions=pl.when(_phase == "Pending")
    .then(
        pl.concat_str(
            pl.lit("Admitted\tFalse\tPending\t\t"), "group_conditions", separator="\n", ignore_nulls=True
        )
    )
    .otherwise(pl.format("Admitted\tTrue\t{}\t{}\t", _phase, _since)),
    step=pl.when(pl.col("type") == "Admitted").then(
        pl.col("why").replace_strict({"Pending": "waiting", "Completed": "succeeded"}, default="admitted")
    ),
)
KAI = Queue(
    name="kai",
    kind=KAI_GROUP,
    is_gang_scheduler=True,
    group_key="pod-group-name",
    queue_labels=("kai.scheduler/queue",),
    conditions=pl.col("group_conditions"),
)
COSCHEDULING = Queue(
    name="coscheduling",
    kind=COSCHEDULING_GROUP,
    is_gang_scheduler=True,
    group_key="scheduling.x-k8s.io/pod-group",
)
# Its pods name their group in their spec.
KUBERNETES = Queue(name="kubernetes", kind=KUBERNETES_GROUP, is_gang_scheduler=True)
