"""The wait of a job that has no pods yet: in its queue, and then for the checks that admission needs."""

import polars as pl

from whypending.analytics import queues
from whypending.analytics.frames import about, without
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import queue_states
from whypending.analytics.schemas import EVIDENCE


def queued(inputs: Inputs, subjects: pl.Series, admissions: pl.DataFrame) -> pl.DataFrame:
    """The subjects' admissions that go through a queue.

    Plain pods are left out: their wait shows as a gate.
    """
    admissions = admissions.filter(pl.col("workload_kind") != "Pod")
    of_queues = admissions.filter("from_queue")
    # If the queue's own object (such as a Workload) is not on record, use the job that has the queue's label.
    labelled = admissions.filter(~pl.col("from_queue"), pl.col("queue").is_not_null())
    both = pl.concat([of_queues, labelled.join(of_queues, on=["cluster", "workload_uid"], how="anti")])
    found = about(subjects, both)
    # Once a gang has pods, the wait is counted on the pods and no longer on the gang.
    members = inputs.of(
        "first_members", found.filter(pl.col("queued_by").is_in(queues.gang_schedulers()))["subject"]
    )
    return found.join(members.rename({"first_at": "first_pod_at"}), on="subject", how="left")


def evidence(inputs: Inputs, admissions: pl.DataFrame, verdicts: pl.DataFrame) -> list[pl.DataFrame]:
    """The queues' verdicts and admission checks for these jobs, and the likely reason if a queue says
    nothing."""
    if admissions.is_empty():
        return [verdicts]
    labels = inputs.of("first_states", admissions.filter(~pl.col("from_queue"))["uid"])
    entries = queue_states.ENTRIES.select(
        admissions.filter(~pl.col("queued_by").is_in(queues.gang_schedulers()).fill_null(False)).join(
            labels.select("cluster", "uid", "labels"), on=["cluster", "uid"], how="left"
        ),
        *("subject", "cluster", "namespace", "queue", "labels"),
        at="submitted_at",
        has_object="from_queue",
    )
    return [*queue_states.evidence(inputs, entries, verdicts), _checks(inputs, admissions)]


def own_faults(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    """Drop faults that the queue's object (such as a Workload) reports better, if that object is on
    record."""
    return _without_checks(inputs, _without_echoes(inputs, faults))


def _without_echoes(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    is_echo = pl.col("reason").is_in([reason for it in queues.QUEUES for reason in it.echoes])
    if (echoes := faults.filter(is_echo)).is_empty():
        return faults
    queued_jobs = inputs.of("admissions", echoes["subject"]).filter("from_queue")["workload_uid"].implode()
    return faults.filter(~(is_echo & pl.col("uid").is_in(queued_jobs)).fill_null(False))


def _without_checks(inputs: Inputs, faults: pl.DataFrame) -> pl.DataFrame:
    of_checks = faults.filter(pl.col("kind").is_in(queues.check_kinds()))
    if of_checks.is_empty():
        return faults
    states = inputs.of("object_states", of_checks["subject"])
    owners = inputs.of("first_states", states["owner_uid"]).filter(pl.col("kind").is_in(queues.kinds()))
    owned = states.join(owners, left_on=["cluster", "owner_uid"], right_on=["cluster", "uid"], how="semi")
    return without(owned["subject"], faults)


def _checks(inputs: Inputs, admissions: pl.DataFrame) -> pl.DataFrame:
    """What the admission checks of each job say, on their own objects or on the queue's."""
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
