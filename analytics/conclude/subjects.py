"""Links the subjects in scope again, and diagnoses those whose facts or evidence have changed."""

import polars as pl

from whypending.analytics.cluster.timeline import Timeline
from whypending.analytics.conclude import diagnosing, tables
from whypending.analytics.conclude.groups import ScaleUps
from whypending.analytics.conclude.results import Results
from whypending.analytics.frames import about, differing, without
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import (
    deadlocks,
    deployments,
    gpu_models,
    identities,
    jobs,
    members,
    outlooks,
    pods,
    provisioning,
    provisioning_requests,
    refusals,
    retries,
    revisions,
    shortfalls,
    suspensions,
    verdicts,
    waits,
)
from whypending.analytics.link.options import Growth
from whypending.analytics.schemas import CONCLUSIONS, EVIDENCE, POD_DESCRIPTIONS, SIGNALS

_DIAGNOSED = [table for table in CONCLUSIONS if table != "evidence"]


def conclude_pods(inputs: Inputs, timeline: Timeline, scale_ups: ScaleUps, results: Results) -> None:
    if (described := pods.describe(inputs)).is_empty():
        return
    troubled = described.filter("troubled")["subject"]
    linked = _evidence_of_pods(inputs, timeline, scale_ups, troubled) if len(troubled) else EVIDENCE.empty()
    relinked = _relinked(inputs, troubled, linked)
    if not described["forced"].all():
        redescribed = differing(inputs.pod_descriptions, POD_DESCRIPTIONS.pick(described), "subject")
        described = about(
            pl.concat([described.filter("forced")["subject"], redescribed, relinked]), described
        )
    results.clear(_DIAGNOSED, described["subject"])

    # Most pods are scheduled promptly and have no cause to find, so they skip the rules.
    needs_rules = described["troubled"] | described["created_at"].is_null()
    plain, described = described.filter(~needs_rules), described.filter(needs_rules)
    if plain.height:
        results.add(**tables.of_plain_pods(plain))
    if described.height:
        evidence = _whole_evidence(inputs, described["subject"], linked, relinked, results)
        faults = pods.own_faults(inputs, described["subject"])
        subjects = diagnosing.pod_subjects(inputs, described)
        diagnoses = diagnosing.diagnose_all(inputs, subjects, waits.of_pods(described), evidence, faults)
        results.add(**tables.of_pods(inputs, described, diagnoses, evidence))


def conclude_others(inputs: Inputs, timeline: Timeline, results: Results) -> None:
    """Conclude everything but pods.

    Call this after `conclude_pods`: a failed job takes its cause from its pods.
    """
    if (is_other := inputs["scope"]["kind"] != "Pod").sum() == 0:
        return
    scope = inputs["scope"].filter(is_other)
    results.clear(_DIAGNOSED, forced := scope.filter("forced")["subject"])
    if (troubled := scope.filter("troubled")["subject"]).is_empty():
        return
    every_admission = inputs.of("admissions", troubled)
    admissions = jobs.queued(inputs, troubled, every_admission)
    faults = deployments.rolled_up(inputs, inputs.of("faults", troubled))
    faults = SIGNALS.stack([faults, suspensions.faults(inputs, troubled, every_admission)])
    faults = provisioning_requests.with_own_classes(jobs.own_faults(inputs, faults))
    queued = identities.of_jobs(inputs, admissions)
    latest = queued.sort("submitted_at", "created_at", "uid").unique("subject", keep="last")
    who = pl.concat([latest, identities.of_others(inputs, without(latest["subject"], faults))])

    found = jobs.evidence(inputs, admissions, EVIDENCE.stack(verdicts.evidence(inputs, troubled, timeline)))
    if (deferring := revisions.deferring(inputs)).height:
        stored = without(results.subjects("failures"), inputs["pod_failures"])
        found.append(revisions.of_jobs(inputs, deferring, who, pl.concat([stored, results.rows("failures")])))
    refused = shortfalls.moments(inputs, faults)
    found += [shortfalls.evidence(inputs, refused), gpu_models.of_jobs(inputs, timeline, admissions, refused)]
    linked = EVIDENCE.stack(found)
    relinked = _relinked(inputs, troubled, linked)
    results.clear(_DIAGNOSED, relinked)
    evidence = _whole_evidence(inputs, changed := pl.concat([forced, relinked]), linked, relinked, results)
    if (who := about(changed, who)).height:
        in_queues = waits.of_jobs(about(changed, admissions))
        subjects = diagnosing.other_subjects(who)
        diagnoses = diagnosing.diagnose_all(inputs, subjects, in_queues, evidence, about(changed, faults))
        results.add(**tables.of_others(inputs, who, queued, diagnoses, evidence))


def _evidence_of_pods(
    inputs: Inputs, timeline: Timeline, scale_ups: ScaleUps, subjects: pl.Series
) -> pl.DataFrame:
    said, growth = EVIDENCE.stack(verdicts.evidence(inputs, subjects, timeline)), Growth(inputs, timeline)
    found = [said, revisions.of_pods(inputs), *refusals.evidence(inputs, subjects, growth)]
    found += [*members.evidence(inputs), retries.evidence(inputs)]
    if inputs["first_verdicts"].height:
        found += [
            outlooks.evidence(inputs, _resolvable_by_a_node(inputs, said), growth),
            provisioning_requests.failures(inputs),
            deadlocks.evidence(inputs, said, timeline),
        ]
    if scale_ups.near.height or inputs.signals("failure").height:
        earlier = inputs["evidence"].filter(~inputs.in_window("anchor_at"))
        found += provisioning.evidence(
            inputs, scale_ups.near, _resolvable_by_a_node(inputs, pl.concat([earlier, said])), timeline
        )
    linked = EVIDENCE.stack(found)
    return EVIDENCE.stack([linked, gpu_models.of_pods(inputs, timeline, linked, scale_ups.near)])


def _resolvable_by_a_node(inputs: Inputs, evidence: pl.DataFrame) -> pl.DataFrame:
    """The verdicts that a new node could resolve.

    Taints and selectors count: the right pool may have no node yet.
    """
    helped = inputs.catalogue.where(lambda traits: traits.new_node_helps or traits.is_early_filter)
    return evidence.filter(
        pl.col("source") == "verdict", pl.col("failure_class").is_in(helped), ~pl.col("due").fill_null(False)
    )


def _relinked(inputs: Inputs, subjects: pl.Series, linked: pl.DataFrame) -> pl.Series:
    """The subjects whose newly linked evidence differs from their stored evidence in the window."""
    if subjects.is_empty():
        return subjects
    stored = about(subjects, inputs["evidence"])
    return differing(
        stored.filter(inputs.in_window("anchor_at")) if stored.height else stored, linked, "subject"
    )


def _whole_evidence(
    inputs: Inputs, subjects: pl.Series, linked: pl.DataFrame, relinked: pl.Series, results: Results
) -> pl.DataFrame:
    """All the subjects' evidence: newly linked inside the window, and as stored outside it.

    Reusing stored evidence means that a pod which has waited for weeks never needs those weeks' nodes loaded.
    """
    if subjects.is_empty():
        return EVIDENCE.empty()
    whole = EVIDENCE.stack([inputs.of("earlier_evidence", subjects), about(subjects, linked)])
    results.clear(["evidence"], relinked)
    results.add(evidence=about(relinked, whole))
    return whole
