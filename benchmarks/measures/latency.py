"""From a real API server through `watch`, Kafka and `analyze` to SQL; then their CPU when idle.

The time runs from just before a pod is created until a query finds it in `pod_waits`. The query is repeated
every 0.1 s. Then measures the CPU of `watch` and `analyze` while the cluster is left alone.
"""

import math
import random
import time
from collections.abc import Iterator

from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, started
from benchmarks.rows import Amount, Row, figure
from whypending import api

_POLL_SECONDS = 0.1
_GIVE_UP_SECONDS = 60


def measure(bench: Bench) -> Iterator[Row]:
    plane, folder = bench.control_plane, bench.folder()
    kafka = ("--kafka", bench.broker.address, "--topic", bench.broker.new_topic_name())
    with (
        started("watch", *kafka, "--kubeconfig", plane.kubeconfig, cwd=folder) as watcher,
        started("analyze", *kafka, cwd=folder) as analyzer,
    ):
        with api.open_store(api.Settings(db=str(folder / STORE))) as reader:
            analyzer.wait_for(lambda: reader.query("FROM coverage WHERE kind = 'Pod'").rows, "a heartbeat")
            delays = sorted(_delays(bench, reader))
        p95 = Amount(delays[math.ceil(0.95 * len(delays)) - 1], "s")
        yield figure(f"from creating a pod to its row in SQL, p95 of {len(delays)}", p95, under=3)

        time.sleep(2)  # The scheduler's verdicts on the last pods are still on their way.
        seconds = bench.size(20, least=5)
        before = watcher.cpu_seconds(), analyzer.cpu_seconds()
        time.sleep(seconds)
        for name, process, cpu in zip(("watch", "analyze"), (watcher, analyzer), before, strict=True):
            share = Amount(100 * (process.cpu_seconds() - cpu) / seconds, "% of a core")
            yield figure(f"CPU of `{name}` over {seconds} s of one idle cluster", share)


def _delays(bench: Bench, reader: api.Reader) -> list[float]:
    """Pods are created at random times, without waiting for the previous one to appear in the store."""
    plane, draw, count = bench.control_plane, random.Random(0), bench.size(60, least=5)
    namespace = plane.create_namespace()
    created: dict[str, float] = {}
    delays: dict[str, float] = {}
    due = time.monotonic()
    while len(delays) < count:
        if len(created) < count and time.monotonic() >= due:
            name = f"pod-{len(created)}"
            created[name] = time.monotonic()
            plane.create_pod(namespace, name, gpus=1)
            due += draw.uniform(0, 0.6)
        for (name,) in reader.query("SELECT pod FROM pod_waits WHERE namespace = $1", [namespace]).rows:
            delays.setdefault(name, time.monotonic() - created[name])
        require(time.monotonic() < due + _GIVE_UP_SECONDS, f"only {len(delays)} of {count} pods reached SQL")
        time.sleep(_POLL_SECONDS)
    return list(delays.values())
