"""A long boot log, whose cause is in its last line.

Times `explain -f` on a kubelet's journal.

Baseline: a journal with a tenth as many lines.
"""

from collections.abc import Iterator

from benchmarks.bench import Bench, require
from benchmarks.processes import WHYPENDING, Finished, timed
from benchmarks.rows import Amount, Row, compared, figure

_LINE = '[{0:5}.000000] kubelet[2101]: E1117 09:02:11 kubelet.go:2427] "Error getting node" attempt={0}\n'
_CAUSE = "cloud-init[901]: W: GPG error: no public key: NO_PUBKEY 0123ABCD4567EF89\n"


def measure(bench: Bench) -> Iterator[Row]:
    def explained(lines: int) -> Finished:
        folder = bench.folder()
        (folder / "boot.log").write_text("".join(map(_LINE.format, range(lines))) + _CAUSE)
        run = timed(*WHYPENDING, "explain", "-f", "boot.log", cwd=folder)
        require("repo_key_rotated" in run.output, f"the cause was not found\n{run.output[:500]}")
        return run

    tenth = bench.size(20_000, least=2)
    small, large = explained(tenth), explained(10 * tenth)
    cpu = (Amount(run.cpu_seconds, "s") for run in (large, small))
    what = f"CPU of `explain -f` on a boot log of {10 * tenth:,} lines"
    yield compared(what, *cpu, f"{tenth:,} lines", "at most", 11)
    yield figure("its peak memory", Amount(large.peak_mb, "MB"), under=1000)
