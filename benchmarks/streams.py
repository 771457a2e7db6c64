"""Long streams, from copies of one simulated day.

The simulator is slower than what it would measure. So a day of four busy clusters is simulated once, and
each copy of it gets a new date and fresh random uids and names. A day ends with the deletion of all that
still exists, so that the history grows while the number of live objects does not.
"""

import random
import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import accumulate, chain, count, islice
from pathlib import Path
from typing import Literal
from uuid import UUID

import msgspec
from msgspec.structs import replace

from benchmarks.bench import Bench
from whypending.ingest.codec import decode_records
from whypending.model.records import NodeRecord, ObjectRecord, PodRecord, Record
from whypending.simulate import Fleet, Simulation, busy_fleet

# Kubernetes watch JSON, or records as Kafka carries them.
Form = Literal["watch", "records"]

_RENAMED = ("Pod", "Node", "NodeClaim", "Job", "JobSet", "Workload")
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_DATE = re.compile(rb"\d{4}-\d\d-\d\d")
# JSON escapes are matched first, so that the `n` of `\n` is not taken for the start of a word.
_WORD = re.compile(rb"\\.|\d{4}-\d\d-\d\d|[a-z0-9][a-z0-9-]{5,}")
_LETTERS = b"bcdfghjklmnpqrstvwxz"
_LATE_SHARE, _LATE_LINES, _OVERDUE_SHARE = 0.01, 2000, 0.001
_encode = msgspec.json.Encoder().encode


class Day(msgspec.Struct):
    """JSON lines, cut at every word that a copy changes: `slots[n]` names the word after `text[n]`."""

    text: list[bytes]
    slots: list[int]
    words: list[tuple[str, bytes]]

    def lines(self, seed: int, days_later: int = 0, cluster_suffix: str = "") -> list[bytes]:
        draw = random.Random(seed)

        def changed(role: str, word: bytes) -> bytes:
            if role == "uid":
                return str(UUID(int=draw.getrandbits(128), version=4)).encode()
            if role == "name":
                return word + bytes(draw.choices(_LETTERS, k=3))
            if role == "cluster":
                return word + cluster_suffix.encode()
            return str(date.fromisoformat(word.decode()) + timedelta(days_later)).encode()

        words = [changed(*word) for word in self.words]
        parts = [b""] * (2 * len(self.text) - 1)
        parts[::2], parts[1::2] = self.text, [words[slot] for slot in self.slots]
        return b"".join(parts).splitlines(keepends=True)

    def beginning(self, lines: int) -> "Day":
        """Its first lines, which are quicker to copy."""
        ended = accumulate(piece.count(b"\n") for piece in self.text)
        last = next((number for number, total in enumerate(ended) if total >= lines), len(self.slots))
        slots, tail = self.slots[:last], self.text[last].rpartition(b"\n")[0] + b"\n"
        # Words are numbered in the order of their first use.
        return Day([*self.text[:last], tail], slots, self.words[: max(slots, default=-1) + 1])


def fleet_of(bench: Bench) -> Fleet:
    """The simulated fleet. At any scale it lasts under a day, but long enough for pods to be archived."""
    return busy_fleet(min(bench.size(100_000, least=2000), 100_000))


def day_of(bench: Bench, form: Form) -> Day:
    fleet = fleet_of(bench)
    name = f"{form}-{fleet.duration.total_seconds():.0f}s"
    path = bench.cached(name, lambda draft: draft.write_bytes(msgspec.msgpack.encode(_simulate(fleet, form))))
    return msgspec.msgpack.decode(path.read_bytes(), type=Day)


def stream(bench: Bench, form: Form, length: int) -> Iterator[bytes]:
    """One line in a hundred is somewhat late, and one in a thousand comes at the end of the next day."""
    return islice(chain.from_iterable(_disordered(bench.once(day_of, form))), length)


def write_stream(bench: Bench, form: Form, length: int, path: Path) -> Path:
    with path.open("wb") as file:
        file.writelines(stream(bench, form, length))
    return path


def decoded(lines: Iterable[bytes]) -> list[Record]:
    return decode_records(b"".join(lines), "benchmark", "")


def _disordered(day: Day) -> Iterator[list[bytes]]:
    draw = random.Random(0)
    overdue: list[bytes] = []
    for number in count():
        lines = day.lines(seed=number, days_later=number)
        places = list(range(len(lines)))
        for late in draw.sample(places, round(len(lines) * _LATE_SHARE)):
            places[late] += draw.randint(1, _LATE_LINES)
        held = set(draw.sample(range(len(lines)), round(len(lines) * _OVERDUE_SHARE)))
        order = sorted(range(len(lines)), key=places.__getitem__)
        yield [lines[n] for n in order if n not in held] + overdue
        overdue = [lines[n] for n in sorted(held)]


def _simulate(fleet: Fleet, form: Form) -> Day:
    roles = {cluster.name: "cluster" for cluster in fleet.clusters}
    lines = []
    for line, kind, uid, name in (_watch_lines if form == "watch" else _record_lines)(fleet):
        lines.append(line)
        if uid and not uid.startswith("~"):
            roles[uid] = "uid"
        if name and kind in _RENAMED:
            roles[name.partition(".")[0]] = "name"
    # Nodes that are older than the day would overlap with those of earlier copies.
    dawn = (fleet.start - timedelta(hours=1)).isoformat().encode()[:19]
    text = _TIME.sub(lambda time: max(time[0], dawn), b"\n".join([*lines, b""]))
    return _cut(text, {word.encode(): role for word, role in roles.items()})


def _watch_lines(fleet: Fleet) -> Iterator[tuple[bytes, str, str | None, str | None]]:
    existing = {}
    for cluster, _, change, body in Simulation(fleet).watch_events():
        kind, uid, name = body["kind"], body["metadata"]["uid"], body["metadata"]["name"]
        existing[uid] = (cluster, body)
        if change == "DELETED" or kind == "Event":
            del existing[uid]
        yield _encode({"clusterName": cluster, "type": change, "object": body}), kind, uid, name
    for cluster, body in existing.values():
        version = str(int(body["metadata"]["resourceVersion"]) + 1)
        gone = {"deletionTimestamp": fleet.end.replace(microsecond=0), "resourceVersion": version}
        last = body | {"metadata": body["metadata"] | gone}
        yield _encode({"clusterName": cluster, "type": "DELETED", "object": last}), "", None, None


def _record_lines(fleet: Fleet) -> Iterator[tuple[bytes, str, str | None, str | None]]:
    latest: dict[str, PodRecord | NodeRecord | ObjectRecord] = {}
    for record in chain.from_iterable(Simulation(fleet).records()):
        if isinstance(record, PodRecord | NodeRecord | ObjectRecord):
            latest[record.uid] = record
            kind = getattr(record, "kind", type(record).__name__.removesuffix("Record"))
            yield _encode(record), kind, record.uid, record.name
        else:
            yield _encode(record), "", getattr(record, "uid", None), None
    for fact in latest.values():
        if not fact.deleted:
            yield _encode(replace(fact, deleted=True, seen_at=fleet.end)), "", None, None


def _cut(text: bytes, roles: dict[bytes, str]) -> Day:
    pieces, slots, end = [], [], 0
    numbers: dict[bytes, int] = {}
    for word in _WORD.finditer(text):
        if word[0] in roles or _DATE.fullmatch(word[0]):
            pieces.append(text[end : word.start()])
            slots.append(numbers.setdefault(word[0], len(numbers)))
            end = word.end()
    return Day([*pieces, text[end:]], slots, [(roles.get(word, "date"), word) for word in numbers])
