"""A watcher's memory once it has listed a very large cluster.

Measures `watch` after it has listed 8 KB pods from the stand-in API server and delivered them to the broker.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from benchmarks import api_server
from benchmarks.bench import Bench
from benchmarks.measures.watcher_cpu import await_delivery
from benchmarks.processes import started
from benchmarks.rows import Amount, Row, figure


def measure(bench: Bench) -> Iterator[Row]:
    count, folder = bench.large(150_000), bench.folder()
    pods = api_server.pods(count)

    def page(request: Any) -> None:
        size = int(request.query["limit"])
        sent = int(request.query.get("continue", 0)) + size
        token = b"%d" % sent if sent < count else b""
        request.server.scripts["pods", "page"].append(page)
        items = b",".join(islice(pods, size))
        request.answer(b'{"metadata":{"resourceVersion":"1","continue":"%s"},"items":[%s]}' % (token, items))

    kafka = ("--kafka", bench.broker.address, "--topic", bench.broker.new_topic_name())
    with api_server.serving(folder) as (server, kubeconfig):
        server.scripts["pods", "list"].append(page)
        with started("watch", *kafka, "--kubeconfig", kubeconfig, cwd=folder) as watcher:
            watcher.wait_for(lambda: server.asked("pods", "watch"), "the end of the list")
            await_delivery(watcher, count)
            yield figure(
                f"peak memory of `watch` at {count:,} pods", Amount(watcher.peak_mb(), "MB"), under=200
            )
