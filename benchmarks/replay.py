"""A simulated day cut up as live watchers would deliver it, with their frequent heartbeats."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count

from whypending.model.records import Fact, Heartbeat, Record
from whypending.model.settings.watching import WatchSettings

_BUSY_KINDS = ("Pod", "Node", "Event")


class Replay:
    """`past` is all that had been delivered by `now`."""

    def __init__(self, records: Sequence[Record], now: datetime) -> None:
        beats = [record for record in records if isinstance(record, Heartbeat)]
        facts = [(fact.seen_at, fact) for fact in records if isinstance(fact, Fact) and fact.seen_at]
        start = min(beat.started_at for beat in beats)
        self._now = now
        self._heard = dict.fromkeys(((beat.cluster, beat.kind) for beat in beats), start)
        self._ahead = sorted(
            (each for each in facts if each[0] >= now), key=lambda each: each[0], reverse=True
        )
        self.past: list[Record] = [fact for at, fact in facts if at < now]
        self.past += [self._beat(watch, now) for watch in self._heard]

    def steps(self, seconds: float) -> Iterator[list[Record]]:
        """The records that arrive after `now`, in steps of this length."""
        usual = WatchSettings()
        for number in count(1):
            until = self._now + timedelta(seconds=seconds * number)
            arrived: list[Record] = []
            while self._ahead and self._ahead[-1][0] < until:
                arrived.append(self._ahead.pop()[1])
            for watch, heard in self._heard.items():
                pause = usual.heartbeat_seconds if watch[1] in _BUSY_KINDS else usual.slow_heartbeat_seconds
                if until - heard >= timedelta(seconds=pause):
                    arrived.append(self._beat(watch, until))
            yield arrived

    def _beat(self, watch: tuple[str, str | None], until: datetime) -> Heartbeat:
        since, self._heard[watch] = self._heard[watch], until
        return Heartbeat(cluster=watch[0], kind=watch[1], started_at=since, ended_at=until)
