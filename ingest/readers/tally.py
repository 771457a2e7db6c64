"""What a reading has done so far, for progress and for the closing summary."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

_EXPECTED = (
    "Expected the output of `kubectl describe`, `kubectl get events` or `kubectl get -o json|yaml`, "
    "a scheduler or autoscaler message, an export of Kubernetes events, a boot log or a cloud's error."
)

# What a cloud's statements are counted as.
STATEMENT = "CloudStatement"

_MOST_WARNINGS = 20


@dataclass(frozen=True)
class ImportResult:
    """What an import read. `read` and `skipped` are counts by kind."""

    read: dict[str, int]
    skipped: dict[str, int]
    rejected: int
    warnings: list[str]

    def summary(self) -> str:
        """For example `Read 12 Event, 3 Pod; skipped 1 Deployment; rejected 0.`"""
        return f"Read {_counts(self.read)}; skipped {_counts(self.skipped)}; rejected {self.rejected:,}."


@dataclass
class Tally:
    """The readers' working counter, which is not public: callers get its `result()`.

    Filled in as records are yielded. `now` and `bare_only` are final before the first line of text is.
    """

    # The records will answer one question and not be stored. Set this before asking for the first chunk.
    is_preview: bool = False
    read: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: int = 0
    # Where and why, for the first rejection.
    first_rejection: str | None = None
    # As stored, before decompression. The total is unknown for a pipe.
    bytes_read: int = 0
    bytes_total: int | None = None
    warnings: list[str] = field(default_factory=list)
    now: datetime | None = None
    # Neither the caller nor the input gave a time, so `now` is the time of this run.
    is_undated: bool = False
    # Only unstructured lines were read, which may be mere prose: if no rule recognises any of them,
    # fail with `nothing_usable()`.
    bare_only: bool = False

    def warn(self, warning: str) -> None:
        if warning in self.warnings or len(self.warnings) > _MOST_WARNINGS:
            return
        self.warnings.append(
            warning if len(self.warnings) < _MOST_WARNINGS else "More warnings are not shown."
        )

    def result(self) -> ImportResult:
        return ImportResult(dict(self.read), dict(self.skipped), self.rejected, list(self.warnings))

    def nothing_usable(self) -> str:
        """The error for input that holds nothing to analyse."""
        if self.first_rejection:
            found = f" ({self.first_rejection})"
        else:
            found = f" (skipped {_counts(self.skipped)})" if self.skipped else ""
        return f"The input holds no Kubernetes data that can be used{found}.\n{_EXPECTED}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(counts).most_common()) or "0"
