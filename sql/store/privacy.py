"""Keeps a store, its log and its copies from other users.

DuckDB creates its files with the process's umask, and makes the log again after each checkpoint.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_OWNER_ONLY = 0o077

_lock = threading.Lock()
# The umask that each open block found. Only the outermost one's is the process's own.
_earlier_masks: list[int] = []


@contextmanager
def private_files() -> Iterator[None]:
    """Files and folders that any thread creates during the block are for their owner alone."""
    with _lock:
        _earlier_masks.append(os.umask(_OWNER_ONLY))
    try:
        yield
    finally:
        with _lock:
            os.umask(_earlier_masks.pop())
