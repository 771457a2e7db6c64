"""Compares `import` of one of the inputs in shapes.py with `import` of a tenth as much."""

from collections.abc import Callable, Iterable, Iterator

from benchmarks import shapes
from benchmarks.bench import Bench, require
from benchmarks.processes import STORE, WHYPENDING, Finished, TooLargeError, first_row, timed
from benchmarks.rows import Amount, Row, compared, figure

Shape = Callable[[int], Iterable[shapes.Fields]]


def tenfold(bench: Bench, shape: Shape, count: int, things: str, concluded: str) -> Iterator[Row]:
    """`concluded` is a query whose count must equal the input's size, to show that the work was done."""

    def imported(size: int) -> Finished:
        folder = bench.folder()
        run = timed(*WHYPENDING, "import", shapes.write(shape(size), folder / "shape.jsonl"), cwd=folder)
        (found,) = first_row(folder / STORE, concluded)
        require(found == size, f"{found} of {size} {things} reached the tables")
        return run

    tenth = bench.size(count // 10, least=2)
    what = f"`import` of {10 * tenth:,} {things}"
    try:
        small, large = imported(tenth), imported(10 * tenth)
    except TooLargeError as error:
        yield Row(f"peak memory of {what}", str(error), target="under 1,000 MB", met=False)
        return
    yield figure(f"peak memory of {what}", Amount(large.peak_mb, "MB"), under=1000)
    cpu = (Amount(run.cpu_seconds, "s") for run in (large, small))
    yield compared("its CPU", *cpu, f"{tenth:,} of them", "at most", 12)
