"""The wait of a job that has no pods yet: in its queue, and then for the checks that admission needs."""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.frames import about, without
from whypending.analytics.inputs import Inputs
from whypending.analytics.schemas import EVIDENCE


def queued(inputs: Inputs, subjects: pl.Series) -> pl.DataFrame:
    """Their admissions that a queue decides. Those of plain pods show as the pods' gates instead."""
    admissions = inputs.of("admissions", subjects).filter(pl.col("workload_kind") != "Pod")
    of_queues = admissions.filter("from_queue")
    # A suspended job with a queue's label stands in for a queue's object that is not on record.
    labelled = admissions.filter(~pl.col("from_queue"), pl.col("queue").is_not_null())
    both = pl.concat([of_queues, labelled.join(of_queues, on=["cluster", "workload_uid"], how="anti")])
    return about(subjects, both)


def without_checks(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    """An admission check speaks through its job, if that is on record."""
    of_checks = faults.filter(pl.col("kind").is_in(queues.check_kinds()))
    if of_checks.is_empty():
        return faults
    states = inputs.of("object_states", of_checks["subject"])
    owners = inputs.of("first_states", states["owner_uid"]).filter(pl.col("kind").is_in(queues.kinds()))
    owned = states.join(owners, left_on=["cluster", "owner_uid"], right_on=["cluster", "uid"], how="semi")
    return without(owned["subject"], faults)


def checks(inputs: Inputs, admissions: pl.DataFrame) -> pl.DataFrame:
    """What the admission checks of each job say, on their own objects or on the queue's."""
    if admissions.is_empty():
        return EVIDENCE.empty()
    said = [inputs.own_signals("failure").filter(pl.col("kind").is_in(queues.kinds()))]
    of_checks = inputs.signals("failure", "fault").filter(pl.col("kind").is_in(queues.check_kinds()))
    if of_checks.height:
        owners = admissions.select("cluster", owner="subject", owner_uid="uid").unique()
        owned = inputs["adapter_objects"].select("subject", "cluster", "owner_uid").unique()
        owned = owned.join(owners, on=["cluster", "owner_uid"]).select("subject", "owner")
        of_owners = of_checks.filter(inputs.in_window("at")).join(owned, on="subject")
        said.append(of_owners.with_columns(subject="owner").drop("owner"))
    return EVIDENCE.select(
        pl.concat(said),
        *("subject", "cluster", "at", "failure_class", "classes", "inferred", "message", "node_group"),
        source=pl.lit("check"),
        anchor_at="at",
        rule=pl.lit("message_alone"),
    )
