"""What subjects say together: this trigger, this node that never joined, these pending pods.

Two subjects affect each other only within `AnalysisConfig.reach` in time. So a change is followed by
drawing conclusions anew from that far before it, and everything earlier stands.
"""

from dataclasses import dataclass

import polars as pl

from whypending.analytics.correlating import (
    capacity,
    causes,
    census,
    faults,
    findings,
    pods,
    provisioning,
    queues,
    scale_ups,
    segments,
    subjects,
    verdicts,
)
from whypending.analytics.correlating.scene import CLAIMS, Scene
from whypending.analytics.frames import Tables, as_of, or_never, stack

# Replaced by subject. `scale_ups` and `gpu_capacity` are replaced by time.
CONCLUSION_TABLES = ("claims", "pod_waits", "wait_segments", "failures", "findings", "scale_up_pods")


@dataclass(frozen=True)
class Conclusions:
    tables: Tables
    # The next `due_at` of each cluster: when time alone will change a conclusion.
    deadlines: pl.DataFrame


def correlate(scene: Scene) -> Conclusions:
    timeline = census.node_timeline(scene)
    described = pods.describe(scene)
    queued = queues.attempts(scene)
    new_scale_ups = scale_ups.follow(scene)
    claims = _claims(scene, timeline, new_scale_ups, queued)

    pod_faults, other_faults = faults.of_pods_and_others(scene)
    pod_causes = claims.join(scene.troubled_pods, on="subject", how="semi")
    pod_episodes = faults.episodes(scene, pod_faults, claims)
    pod_segments = pl.concat(
        [
            segments.before_binding(
                scene, described, causes.of_pods(scene, pod_causes) if pod_causes.height else pod_causes
            ),
            segments.after_binding(scene, described, pod_episodes),
        ]
    )
    pod_rows = subjects.pods(described)
    problems = findings.problems(pod_segments, pod_episodes).join(pod_rows, on="subject")
    wait_segments = [pod_segments.drop("cluster").join(pod_rows, on="subject").with_columns(pod_uid="uid")]

    if queued.height or other_faults.height:
        job_rows = subjects.jobs(scene, queued)
        latest_jobs = job_rows.sort("submitted_at").unique("subject", keep="last").drop("submitted_at")
        rows = pl.concat(
            [latest_jobs, subjects.others(scene, other_faults).join(latest_jobs, on="subject", how="anti")]
        )
        revisions = faults.from_pods(
            scene, other_faults.join(rows.select("subject", "gang"), on="subject"), problems
        )
        claims = pl.concat([claims, revisions])
        job_segments = queues.segments(scene, queued, claims)
        episodes = faults.episodes(scene, other_faults, claims)
        problems = pl.concat([problems, findings.problems(job_segments, episodes).join(rows, on="subject")])
        wait_segments.append(
            as_of(job_segments.drop("cluster"), job_rows, by="subject", at="started_at", on="submitted_at")
        )

    in_scope = scene["subjects"].filter("in_scope").select("subject")
    claims, problems, described, all_segments = (
        frame.join(in_scope, on="subject", how="semi")
        for frame in (claims, problems, described, pl.concat(wait_segments, how="diagonal"))
    )
    tables = {
        "claims": claims,
        "scale_ups": new_scale_ups,
        "gpu_capacity": capacity.samples(scene, timeline),
        "pod_waits": _pod_waits(described, problems, all_segments),
        "wait_segments": all_segments.filter(pl.col("started_at") < or_never("ended_at")),
        "scale_up_pods": _scale_up_pods(claims, described),
        **_failures_and_findings(scene, problems, claims, new_scale_ups),
    }
    return Conclusions(tables, scene.next_deadlines())


def _claims(
    scene: Scene, timeline: pl.DataFrame, new_scale_ups: pl.DataFrame, queued: pl.DataFrame
) -> pl.DataFrame:
    """The claims that stand from before, and those of the window."""
    standing = scene["claims"].filter(~scene.redrawn("anchor_at"))
    if scene["signals"].is_empty():
        return stack([standing, queues.claims(scene, queued)], CLAIMS)
    checked = verdicts.claims(scene, timeline)
    refusals = (
        scene.signals("refusal")
        .filter(scene.redrawn("at"))
        .with_columns(link=pl.lit("refusal"), anchor_at="at", until=None)
    )
    all_scale_ups = pl.concat([scene["scale_ups"].filter(~scene.redrawn("triggered_at")), new_scale_ups])
    recent_verdicts = pl.concat([checked, stack([standing.filter(pl.col("link") == "verdict")], CLAIMS)])
    linked = provisioning.claims(scene, all_scale_ups, recent_verdicts, timeline).filter(
        scene.redrawn("anchor_at")
    )
    return stack(
        [standing, checked, refusals, linked, faults.from_nodes(scene), queues.claims(scene, queued)], CLAIMS
    )


def _pod_waits(described: pl.DataFrame, problems: pl.DataFrame, all_segments: pl.DataFrame) -> pl.DataFrame:
    waited = findings.wait_causes(problems).select("subject", schedule_cause="failure_class")
    start_ups = all_segments.filter(
        pl.col("phase") == "startup", pl.col("failure_class").is_not_null()
    ).select("subject", start_cause="failure_class", never_started=pl.col("ended_at").is_null())
    return (
        described.join(waited, on="subject", how="left")
        .join(start_ups, on="subject", how="left")
        .with_columns(
            root_cause=pl.coalesce(
                pl.when("never_started").then("start_cause"), "schedule_cause", "start_cause"
            )
        )
    )


def _scale_up_pods(claims: pl.DataFrame, described: pl.DataFrame) -> pl.DataFrame:
    linked = (
        claims.drop_nulls("scale_up_id")
        .group_by("subject", "cluster", "scale_up_id")
        .agg(inferred=~pl.col("matched").any())
    )
    return linked.join(described.select("subject", "pod_uid"), on="subject")


def _failures_and_findings(
    scene: Scene, problems: pl.DataFrame, claims: pl.DataFrame, new_scale_ups: pl.DataFrame
) -> Tables:
    of_groups = stack([subjects.of_scale_ups(new_scale_ups)], problems.schema)
    if problems.is_empty() and of_groups.is_empty():
        return {}
    # A failed scale-up is a finding of its own only where no pod's finding tells of it.
    untold = of_groups.join(claims, on="scale_up_id", how="anti")
    mentioned = pl.concat(
        [
            claims.select("subject", "classes"),
            scene.signals("fault").filter(~pl.col("due")).select("subject", "classes"),
        ]
    ).unique()
    subject = {"cause_subject": findings.cause_subject(scene)}
    return {
        "failures": findings.failures(scene, pl.concat([problems, of_groups])).with_columns(**subject),
        "findings": findings.root_causes(scene, pl.concat([problems, untold]), mentioned).with_columns(
            **subject
        ),
    }
