"""Stops statements while the process's memory or DuckDB's spill folder grows past its limit.

Metering prevents one sudden allocation. This catches whatever grows little by little, however it is built.
"""

import threading
import time
from contextlib import suppress
from pathlib import Path

from whypending.sql.client.failures import ShortageError, State
from whypending.sql.client.memory import MemoryBudget
from whypending.sql.server.spooling import is_disk_low
from whypending.sql.server.turns import Turns

_TICK_SECONDS = 0.02
_DISK_TICK_SECONDS = 0.2


class Watchdog:
    """`run` is for a thread of its own."""

    def __init__(self, turns: Turns, budget: MemoryBudget, spill_folder: Path, max_spill_bytes: int) -> None:
        self._turns = turns
        self._budget = budget
        self._spill_folder = spill_folder
        self._max_spill_bytes = max_spill_bytes

    def run(self, closing: threading.Event) -> None:
        spilled_by_writer = 0
        disk_due = 0.0
        while not closing.wait(_TICK_SECONDS):
            if not self._turns.is_idle() and self._budget.is_overdrawn():
                self._turns.relieve(ShortageError(State.OUT_OF_MEMORY, self._budget.explain_shortage()))
            if time.monotonic() < disk_due:
                continue
            disk_due = time.monotonic() + _DISK_TICK_SECONDS
            # The folder is shared. What it holds while no statement runs is the writer's.
            was_idle, spilled = self._turns.is_idle(), self._spilled_bytes()
            if was_idle or spilled < spilled_by_writer:
                spilled_by_writer = spilled
            with suppress(OSError):
                self._check_spill(spilled - spilled_by_writer)

    def _check_spill(self, spilled: int) -> None:
        if spilled > self._max_spill_bytes:
            limit = f"sql.max_spill_bytes ({self._max_spill_bytes:,})"
            message = f"The query's temporary files are past {limit}. Narrow it, or raise that setting."
            self._turns.relieve(ShortageError(State.CONFIGURATION_LIMIT_EXCEEDED, message))
        elif spilled and is_disk_low(self._spill_folder):
            message = "The query's temporary files have nearly filled the store's disk. Narrow it."
            self._turns.relieve(ShortageError(State.DISK_FULL, message))

    def _spilled_bytes(self) -> int:
        total = 0
        with suppress(OSError):  # DuckDB makes the folder when it first spills.
            for file in self._spill_folder.iterdir():
                with suppress(FileNotFoundError):
                    total += file.stat().st_size
        return total
