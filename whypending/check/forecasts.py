"""The result of `check`. The field names of these structs are public JSON keys."""

from typing import Literal

import msgspec

from whypending.present.survival import UsualWait

Verdict = Literal["fits", "scales", "waits", "unknown", "never"]
BEST_FIRST: tuple[Verdict, ...] = ("fits", "scales", "waits", "unknown", "never")


class Blocker(msgspec.Struct, frozen=True):
    """One reason why the workload would not start at once."""

    # The workload's verdict if this were its only blocker.
    verdict: Verdict
    failure_class: str = msgspec.field(name="class")
    summary: str = ""
    # One line of prose. Any further lines are YAML.
    fix: str = ""


class PoolRoom(msgspec.Struct, kw_only=True):
    """What one pool offers the workload's largest pods, once the changes in `needs` are made."""

    # Null for nodes that are in no pool.
    pool: str | None
    verdict: Verdict
    needs: list[str]
    gpu_model: str | None
    nodes: int
    nodes_out_of_service: int
    free_gpus: int
    # How many of these pods fit now, and how many more once the pool has grown. Null means unknown.
    free_room: int
    room_to_grow: int | None
    pods_ahead: int
    gpus_ahead: int
    # How many of the pool's scale-ups failed in the last three hours, and the class of the latest failure.
    recent_failures: int
    failure_class: str | None


class Forecast(msgspec.Struct, kw_only=True):
    """What would happen to one workload in one cluster."""

    cluster: str | None
    kind: str
    namespace: str
    name: str
    verdict: Verdict
    root_cause: str | None
    summary: str
    fix: str
    blockers: list[Blocker]
    pods: int
    gpus: int
    pools: list[PoolRoom] = []
    usual_wait: UsualWait | None = None
    # The things that were checked and found in order.
    checked: list[str] = []
    not_checked: list[str] = []
    limits: list[str] = []
    data_age_seconds: float | None = None


class Notes(msgspec.Struct):
    """What the steps of one check have found."""

    blockers: list[Blocker] = []
    checked: list[str] = []
    not_checked: list[str] = []
    limits: list[str] = []
    # The class that the engine would give the scheduler's message. It can differ from that of the worst
    # blocker.
    met_first: str | None = None

    def block(self, verdict: Verdict, failure_class: str, summary: str, fix: str) -> None:
        self.blockers.append(Blocker(verdict, failure_class, summary, fix))

    def extend(self, other: "Notes") -> None:
        self.met_first = other.met_first
        for name in ("blockers", "checked", "not_checked", "limits"):
            getattr(self, name).extend(getattr(other, name))

    @property
    def verdict(self) -> Verdict:
        return max((each.verdict for each in self.blockers), key=BEST_FIRST.index, default="fits")
