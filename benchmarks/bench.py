"""What the measures of one run share: sizes, folders, servers, and work that several of them need."""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from testbed.broker import Broker
from testbed.control_plane import ControlPlane

T = TypeVar("T")

ROOT = Path(__file__).parent.parent
# Generated data is made again when any of these changes.
_GENERATORS = ("whypending/simulate/**/*.py", "whypending/model/records.py", "benchmarks/streams.py")


class Bench(ExitStack):
    def __init__(self, scratch: Path, cache: Path, scale: float, full: bool) -> None:
        super().__init__()
        self.scale, self.full = scale, full
        self._scratch, self._cache = scratch, cache
        self._done: dict[tuple[object, ...], Any] = {}

    def size(self, full_size: int, least: int = 1) -> int:
        return max(round(full_size * self.scale), least)

    def large(self, full_size: int, least: int = 1) -> int:
        """A size that takes minutes, and so is cut to a tenth without `--full`."""
        return self.size(full_size if self.full else full_size // 10, least)

    @property
    def turns(self) -> int:
        """How often a slow measure and its baseline each run."""
        return 3 if self.full else 1

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def broker(self) -> Broker:
        return self.enter_context(Broker(self.folder()))

    @cached_property
    def control_plane(self) -> ControlPlane:
        return self.enter_context(ControlPlane(self.folder()))

    def once(self, work: Callable[..., T], *arguments: object) -> T:
        """`work(bench, *arguments)`, done at most once in a run."""
        key = (work, *arguments)
        if key not in self._done:
            self._done[key] = work(self, *arguments)
        result: T = self._done[key]
        return result

    def cached(self, name: str, make: Callable[[Path], object], sources: Iterable[str] = ()) -> Path:
        """A file that is kept between runs, until the code that makes it changes."""
        files = sorted(file for pattern in (*_GENERATORS, *sources) for file in ROOT.glob(pattern))
        digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
        path = self._cache / f"{name}.{digest}"
        if not path.exists():
            note(f"Making {path}")
            for stale in self._cache.glob(f"{name}.*"):
                stale.unlink()
            draft = self.folder() / name
            make(draft)
            draft.replace(path)
        return path


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def require(holds: object, otherwise: str) -> None:
    """Fail the measure, so that it prints no time for work that was not done."""
    if not holds:
        raise RuntimeError(otherwise)
