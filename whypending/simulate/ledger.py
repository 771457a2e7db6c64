"""Completes the truth when the simulation ends, by deriving waits and incidents from the pods."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from whypending.simulate.truth import IncidentTruth, PodTruth, Truth, WaitTruth
from whypending.simulate.world.pods import WAITING_FOR_NODE


def close(truth: Truth, end: datetime) -> None:
    chains: defaultdict[str, list[PodTruth]] = defaultdict(list)
    victims: defaultdict[tuple[str, str], list[PodTruth]] = defaultdict(list)
    for pod in truth.pods.values():
        if not pod.counts:
            continue
        chains[pod.wait_id].append(pod)
        for cause in (pod.root_cause, pod.failure):
            if cause and cause != WAITING_FOR_NODE:
                victims[pod.episode, cause].append(pod)
    truth.waits = [_wait(chain) for chain in chains.values()]
    truth.incidents = [_incident(cause, pods) for (_, cause), pods in victims.items()]
    for job in truth.jobs:
        until = job.admitted_at or job.deleted_at or end.replace(microsecond=0)
        job.queue_seconds = (until - job.submitted_at).total_seconds()


def _wait(chain: list[PodTruth]) -> WaitTruth:
    first, last = chain[0], chain[-1]
    spent: Counter[str] = Counter()
    for pod in chain:
        spent.update(pod.seconds_by_cause)
    ended_at = last.started_at + timedelta(seconds=last.wait_seconds)
    return WaitTruth(
        cluster=first.cluster,
        provider=first.provider,
        story=first.story,
        wait_id=first.wait_id,
        pod_uids=tuple(pod.uid for pod in chain),
        team=first.team,
        gpus=first.gpus,
        priority=first.priority,
        started_at=first.started_at,
        wait_seconds=(ended_at - first.started_at).total_seconds(),
        outcome=last.outcome,
        root_cause=spent.most_common(1)[0][0] if spent and last.outcome != "pending" else last.root_cause,
    )


def _incident(cause: str, pods: list[PodTruth]) -> IncidentTruth:
    return IncidentTruth(
        cluster=pods[0].cluster,
        provider=pods[0].provider,
        story=pods[0].story,
        root_cause=cause,
        started_at=pods[0].created_at,
        pod_uids=tuple(pod.uid for pod in pods),
        teams=frozenset(pod.team for pod in pods),
    )
