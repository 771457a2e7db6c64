"""A watcher's CPU for each update of a pod, from the socket to the broker's acknowledgement.

Measures the CPU of `watch`, from the first update to the broker's last acknowledgement. A stand-in API server
sends the updates over TLS. Each is about a different pod, so that none is dropped as unchanged.

Baseline: the CPU of the official client's `Watch().stream` on the same server, without its start-up.
"""

import threading
from collections.abc import Iterator
from typing import Any

from benchmarks import api_server
from benchmarks.bench import Bench
from benchmarks.processes import Running, baseline, started
from benchmarks.rows import Amount, Row, compared


def measure(bench: Bench) -> Iterator[Row]:
    pods = list(api_server.pods(bench.size(30_000, least=2000)))
    updates = [b'{"type":"MODIFIED","object":%s}\n' % pod for pod in pods]
    fewer = updates[: len(updates) // 10]
    ours, stock = _ours(bench, updates), _stock(bench, fewer)
    what = f"`watch` to Kafka, {len(updates):,} updates of {len(pods[0]):,}-byte pods"
    rates = (Amount(1 / seconds, "a CPU-second") for seconds in (ours, stock))
    yield compared(what, *rates, f"`Watch().stream`, {len(fewer):,} updates", "at least", 8)


def await_delivery(watcher: Running, pods: int) -> None:
    watcher.wait_for(lambda: watcher.metric("watch_records_total", kind="Pod") >= pods, "the pods")
    watcher.wait_for(lambda: watcher.metric("kafka_delivered_records_total") >= pods, "their delivery")


def _ours(bench: Bench, updates: list[bytes]) -> float:
    folder, go = bench.folder(), threading.Event()

    def answer(request: Any) -> None:
        request.begin_stream()
        go.wait()
        for chunk in (*updates, b""):
            request.chunk(chunk)

    kafka = ("--kafka", bench.broker.address, "--topic", bench.broker.new_topic_name())
    with api_server.serving(folder) as (server, kubeconfig):
        server.scripts["pods", "watch"].append(answer)
        # One watch has to last for the whole stream.
        with started(
            "watch", *kafka, "--kubeconfig", kubeconfig, cwd=folder, watch_heartbeat_seconds=120
        ) as watcher:
            watcher.wait_for(lambda: server.asked("pods", "watch"), "the watch")
            before = watcher.cpu_seconds()
            go.set()
            await_delivery(watcher, len(updates))
            return (watcher.cpu_seconds() - before) / len(updates)


def _stock(bench: Bench, updates: list[bytes]) -> float:
    folder = bench.folder()
    with api_server.serving(folder) as (server, kubeconfig):
        server.scripts["pods", "watch"].append(lambda request: request.stream(*updates))
        return float(baseline("watch", kubeconfig, len(updates), cwd=folder).output)
