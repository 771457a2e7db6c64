"""The usual wait of a request, from similar requests in the last four weeks."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from whypending.explain import wording
from whypending.model.catalogue import Catalogue
from whypending.present.clusters import Fleet
from whypending.present.survival import HISTORY, LATEST, UsualWait, Wait, usual_wait

_SHAPE = (
    '[{"key": "INTEGER", "cluster": "VARCHAR", "queue": "VARCHAR", "gpus": "BIGINT", "models": ["VARCHAR"], '
    '"cause": "VARCHAR"}]'
)
# A request is the pods that one workload created in one minute. It waits from its submission until its last
# pod has a node. `likeness` is 0 if its size differs from that of the request asked about, else 1 if its
# queue differs, else 2 if its cause differs, else 3.
_WAITS = f"""
WITH asked AS (SELECT unnest(from_json($1::VARCHAR, '{_SHAPE}'), max_depth := 2)), jobs AS MATERIALIZED (
    SELECT cluster, gang, queue, gpus, requested_gpu_model, submitted_at, admitted_at, ended_at
    FROM work.admissions
    WHERE from_queue AND submitted_at >= $2::TIMESTAMPTZ AND cluster IN $3::VARCHAR[]
), placings AS (
    SELECT cluster, min(gang) AS gang, min(queue) AS queue, coalesce(sum(gpus), 0) AS gpus,
           max(coalesce(gpu_model, requested_gpu_model)) AS model,
           min(least(created_at, wait_started_at)) AS began,
           max(coalesce(wait_ended_at, 'infinity')) AS until,
           bool_and(outcome = 'scheduled') AS has_started, bool_or(outcome = 'abandoned') AS was_abandoned,
           arg_max(schedule_cause, coalesce(wait_ended_at, 'infinity')) AS cause
    FROM work.pod_waits
    WHERE wait_started_at >= $2::TIMESTAMPTZ AND cluster IN $3::VARCHAR[] AND NOT replaced
      AND excluded_reason IS NULL AND (coalesce(gpus, 0) > 0) IN $4::BOOLEAN[]
    GROUP BY cluster, hash(namespace, coalesce(workload, wait_id), coalesce(gpus, 0) > 0),
             epoch_us(wait_started_at) // 60000000
), requests AS (
    SELECT p.* EXCLUDE (gang) REPLACE (
        if(began < admitted_at + INTERVAL 2 MINUTE, submitted_at, began) AS began,
        if(began < admitted_at + INTERVAL 2 MINUTE AND admitted_at > submitted_at + INTERVAL 10 SECOND,
           'queue_quota_wait', cause) AS cause)
    FROM (FROM placings WHERE queue IS NOT NULL) p ASOF LEFT JOIN (FROM jobs WHERE admitted_at IS NOT NULL) j
      ON j.cluster = p.cluster AND j.gang = p.gang AND j.submitted_at <= p.began
    UNION ALL SELECT * EXCLUDE (gang) FROM placings WHERE queue IS NULL
    UNION ALL
    SELECT cluster, queue, coalesce(gpus, 0), requested_gpu_model, submitted_at,
           coalesce(ended_at, 'infinity'),
           false, ended_at IS NOT NULL, 'queue_quota_wait'
    FROM jobs WHERE admitted_at IS NULL
), alike AS (
    SELECT key, began, work.seconds_between(began, least(until, clock)) AS seconds, has_started,
           was_abandoned,
           CASE WHEN ceil(log2(greatest(r.gpus, 1)) / 3) <> ceil(log2(greatest(a.gpus, 1)) / 3) THEN 0
                WHEN r.queue IS DISTINCT FROM a.queue THEN 1
                WHEN r.cause <> a.cause THEN 2 ELSE 3 END AS likeness
    FROM requests r JOIN asked a USING (cluster) JOIN work.clusters USING (cluster)
    WHERE (r.gpus > 0) = (a.gpus > 0) AND (a.cause IS NULL OR r.cause IS NOT NULL)
      AND (r.gpus = 0 OR len(models) = 0 OR coalesce(list_contains(models, model), NOT has_started))
      AND NOT coalesce(list_contains($5::VARCHAR[], r.cause), false)
)
SELECT key, likeness, unnest(max([epoch(began), seconds, has_started::DOUBLE, was_abandoned::DOUBLE],
       {LATEST}))
FROM alike GROUP BY key, likeness
"""


class Request(NamedTuple):
    cluster: str
    queue: str | None
    # The total for all its pods.
    gpus: int
    # The GPU models of the nodes that it could use. Empty if they are not known.
    models: Sequence[str]
    # What holds it up. If set, it is compared only with requests that were held up too.
    cause: str | None
    waited_seconds: float = 0


def look_up(fleet: Fleet, catalogue: Catalogue, requests: Sequence[Request]) -> list[UsualWait | None]:
    if not requests:
        return []
    clusters = sorted({each.cluster for each in requests})
    since = min(fleet.clusters[name].clock for name in clusters) - HISTORY
    asked = msgspec.json.encode([{"key": key, **each._asdict()} for key, each in enumerate(requests)])
    # Leave out pods that waited because of a mistake in their spec, since they could never have started.
    mistakes = [
        it.id for it in catalogue.classes.values() if it.owner == "workload" and not it.traits.ends_by_waiting
    ]
    sorts = sorted({each.gpus > 0 for each in requests})
    found = defaultdict(list)
    for key, likeness, (began, seconds, *ends) in fleet.reader.query(
        _WAITS, [asked.decode(), since.isoformat(), clusters, sorts, mistakes]
    ).rows:
        found[key].append((began, likeness, Wait(seconds, *map(bool, ends))))

    def samples(key: int) -> list[list[Wait]]:
        latest_first = sorted(found[key], reverse=True)
        return [[wait for _, likeness, wait in latest_first if likeness >= least] for least in (3, 2, 1, 0)]

    return [usual_wait(samples(key), each.waited_seconds) for key, each in enumerate(requests)]


def told(usual: UsualWait) -> str:
    """The usual wait in words: percentiles and the number of requests behind them, never a predicted start
    time."""
    shares = {"half": usual.p50_seconds, "9 in 10": usual.p90_seconds}
    parts = [
        f"{who} started within {wording.duration(max(it, 1))}" for who, it in shares.items() if it is not None
    ]
    if usual.p90_seconds is None:
        who = "over half" if usual.p50_seconds is None else "over 1 in 10"
        parts.append(f"{who} took longer than {wording.duration(usual.longest_seconds)}")
    gave_up = f", {usual.abandoned:,} gave up" if usual.abandoned else ""
    return f"{', '.join(parts)}, if left to wait ({usual.waits:,} like requests{gave_up})"
