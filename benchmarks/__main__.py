"""`python -m benchmarks`, from the repository's root."""

import os
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import click

from benchmarks import machine, rows, versions
from benchmarks.bench import Bench, note
from benchmarks.measures import NAMES
from testbed.programs import MissingProgramError

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "whypending-benchmarks"


@click.command()
@click.option("--only", type=click.Choice(NAMES), multiple=True, help="Run just this; may be repeated.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply every size.")
@click.option("--full", is_flag=True, help="Run the largest sizes, and three turns of each.")
@click.option("--cache", type=Path, default=_CACHE, show_default=True, help="Where generated data is kept.")
def main(only: tuple[str, ...], scale: float, full: bool, cache: Path) -> None:
    """Print a Markdown table. Exit with 1 if a measure could not be taken. A missed target is no error."""
    if sys.platform != "linux":
        raise click.ClickException("The benchmarks read /proc, and so need Linux.")
    cache.mkdir(parents=True, exist_ok=True)
    versions.compile_as_installed(versions.TODAY)
    click.echo(f"{machine.describe()} Simulated data, at scale {scale:g}.\n\n{rows.HEADER}")
    complete = True
    # Not the system's temporary folder, which may be held in memory.
    with (
        tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch,
        Bench(Path(scratch).resolve(), cache.resolve(), scale, full) as bench,
    ):
        for name in NAMES:
            if name in (only or NAMES):
                complete &= _take(name, bench)
    sys.exit(0 if complete else 1)


def _take(name: str, bench: Bench) -> bool:
    started = time.monotonic()
    try:
        for row in import_module(f"benchmarks.measures.{name}").measure(bench):
            click.echo(row.markdown(name))
    except Exception as error:
        if not isinstance(error, MissingProgramError):
            traceback.print_exc()
        click.echo(rows.Row(f"not measured: {error}".splitlines()[0], "").markdown(name))
        return False
    note(f"{name} took {time.monotonic() - started:.0f} s")
    return True


if __name__ == "__main__":
    main()
