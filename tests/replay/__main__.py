"""`python -m tests.replay FOLDER --seeds N`: the whole sweep, of which the tests run a small part."""

import sys
from pathlib import Path

import click

from tests.replay import inputs
from tests.replay.batches import LONGEST_BEAT_SECONDS, each_second, side_by_side
from tests.replay.comparing import replay

_COUNT = click.IntRange(1)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", type=click.IntRange(0), default=0, help="Add this many simulated clusters.")
@click.option("--only", multiple=True, help="Only the clusters whose names match this glob, such as seed-3.")
@click.option("--minutes", type=_COUNT, default=30, help="The length of a simulated cluster's life.")
@click.option(
    "--beat", type=click.IntRange(1, LONGEST_BEAT_SECONDS), default=5, help="Seconds between heartbeats."
)
@click.option("--deadline", type=_COUNT, default=90, help="Seconds to join, to be Ready and to have GPUs.")
@click.option("--moments", type=_COUNT, default=8, help="How often to compare on the way.")
@click.option("--together", type=_COUNT, default=100, help="Clusters in one store. 1 is slow, and strictest.")
def main(folder, seeds, only, minutes, beat, deadline, moments, together):
    """Replay each *.jsonl.gz in FOLDER second by second, and print the rows that differ."""
    clusters = [inputs.recorded(path) for path in sorted(folder.glob("*.jsonl.gz"))]
    clusters += [inputs.simulated(seed, minutes) for seed in range(seeds)]
    clusters = [each for each in clusters if any(map(Path(each.cluster).match, only or ["*"]))]
    if not clusters:
        raise click.UsageError("There is nothing to replay.")
    differing = set()
    for start in range(0, len(clusters), together):
        group = clusters[start : start + together]
        batches = side_by_side([each_second(each, beat, deadline) for each in group])
        click.echo(
            f"Replaying {len(batches)} batches of {', '.join(each.cluster for each in group)}", err=True
        )
        for difference in replay(batches, deadline, moments)[1]:
            click.echo(difference)
            differing.add(difference.cluster or "sums over clusters")
    click.echo(f"Replayed {len(clusters)} clusters. Differing: {', '.join(sorted(differing)) or 'none'}.")
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
