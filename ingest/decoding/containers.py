"""What a pod's container statuses say, reduced to the container in the worst state."""

from datetime import datetime

from msgspec import Raw

from whypending.ingest.decoding.resources import amounts_of
from whypending.ingest.decoding.shapes import ABSENT, Int32, Shape, Time
from whypending.ingest.redaction import redact_message, redact_tail
from whypending.model.records import PodRecord

_ORDINARY_WAITS = frozenset({None, "", "ContainerCreating", "PodInitializing"})
# A container that never started reports the epoch as its start.
_EPOCH_YEAR = 1970


class Phase(Shape):
    reason: str | None = None
    message: str | None = None
    # Windows reports unsigned codes.
    exit_code: int | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class State(Shape):
    waiting: Phase | None = None
    running: Phase | None = None
    terminated: Phase | None = None


class ContainerStatus(Shape):
    name: str | None = None
    ready: bool | None = None
    restart_count: Int32 | None = None
    state: State | None = None
    last_state: State | None = None
    allocated_resources: Raw = ABSENT


_NO_STATE = State()


def add_container_states(
    record: PodRecord, regular: list[ContainerStatus], init: list[ContainerStatus]
) -> None:
    """Fills in the record's start, finish, worst container, and the container that it waits for."""
    worst, worst_rank = None, 0
    for status in init + regular if init else regular:
        state = status.state or _NO_STATE
        if status.restart_count or not state.running:
            record.restarts = max(record.restarts, status.restart_count or 0)
            if (rank := _rank(status)) > worst_rank:
                worst, worst_rank = status, rank
    for status in regular:
        state = status.state or _NO_STATE
        _note_start(record, state.running or state.terminated)
        if status.last_state:
            _note_start(record, status.last_state.terminated)
    if record.phase in ("Succeeded", "Failed"):
        record.finished_at = max(filter(None, map(_finished_at, init + regular)), default=None)
    if worst is not None:
        _describe_worst(record, worst)
    if not record.ready:
        _note_awaited(record, regular, init)


def add_allocations(record: PodRecord, regular: list[ContainerStatus]) -> None:
    """While a resize is pending, the scheduler counts the larger of a pod's requests and its current
    allocation."""
    held = [amounts_of(bytes(status.allocated_resources)) for status in regular]
    record.cpu = max(record.cpu or 0.0, sum(each.cpu or 0 for each in held))
    record.memory = max(record.memory or 0, min(sum(each.memory or 0 for each in held), 2**62))


def _note_awaited(record: PodRecord, regular: list[ContainerStatus], init: list[ContainerStatus]) -> None:
    """Note the container that is running and not ready.

    That skips sidecars, init containers that are ready.
    """
    is_initialising = record.started_at is None and record.phase != "Running"
    for status in reversed(init) if is_initialising else (*regular, *init):
        if status.state and (running := status.state.running) and not status.ready:
            if is_initialising:
                record.init_container, record.init_started_at = status.name or "", running.started_at
            elif record.ready is False:
                record.unready_container = status.name or ""
            return


def _note_start(record: PodRecord, phase: Phase | None) -> None:
    at = phase.started_at if phase else None
    if at and at.year > _EPOCH_YEAR and (record.started_at is None or at < record.started_at):
        record.started_at = at


def _last_exit(status: ContainerStatus) -> Phase | None:
    return (status.state or _NO_STATE).terminated or (status.last_state or _NO_STATE).terminated


def _finished_at(status: ContainerStatus) -> datetime | None:
    ended = _last_exit(status)
    return ended.finished_at if ended and ended.finished_at and ended.finished_at.year > _EPOCH_YEAR else None


def _failed_wait(status: ContainerStatus) -> Phase | None:
    waiting = (status.state or _NO_STATE).waiting
    return waiting if waiting and waiting.reason not in _ORDINARY_WAITS else None


def _rank(status: ContainerStatus) -> int:
    """How bad a container's state is, 0 if healthy.

    A current fault beats a past one, and a reason beats `Error`.
    """
    ended = _last_exit(status)
    failed = ended is not None and (bool(ended.exit_code) or ended.reason == "OOMKilled")
    telling = failed and ended is not None and (ended.reason != "Error" or bool(ended.message))
    if _failed_wait(status):
        return 6 + telling
    if not failed:
        return 0
    return (4 if (status.state or _NO_STATE).terminated else 2) + telling


def _describe_worst(record: PodRecord, status: ContainerStatus) -> None:
    record.container = status.name
    record.restarts = status.restart_count or 0
    if waiting := _failed_wait(status):
        record.waiting_reason = waiting.reason
        record.waiting_message = redact_message(waiting.message) if waiting.message else None
    if ended := _last_exit(status):
        record.exit_reason = ended.reason
        record.exit_code = None if ended.exit_code is None else (ended.exit_code + 2**31) % 2**32 - 2**31
        record.exit_message = redact_tail(ended.message) if ended.message else None
        record.exited_at = _finished_at(status)
