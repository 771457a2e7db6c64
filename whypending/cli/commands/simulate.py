"""`whypending simulate`."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from whypending import api
from whypending.cli import console, options, values
from whypending.model import outputs

if TYPE_CHECKING:
    from whypending.simulate import Simulation

_LONGEST = timedelta(days=3650)
_USUAL_START = datetime(2026, 1, 5, tzinfo=UTC)


@click.command("simulate")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same stream.")
@click.option(
    "--clusters",
    "count",
    type=click.IntRange(1, 1000),
    default=4,
    show_default=True,
    help="How many clusters.",
)
@click.option("--duration", type=values.SECONDS, default="1d", show_default=True, help="Simulated time.")
@click.option("--start", type=values.TIME, help="When it begins.  [default: 2026-01-05, or years before]")
@click.option(
    "--pods-per-hour",
    type=click.FloatRange(0),
    default=10,
    show_default=True,
    help="New pods an hour, in each cluster.",
)
@click.option(
    "--fault-rate",
    type=click.FloatRange(0),
    default=4,
    show_default=True,
    help="Faults a day, in each cluster.",
)
@click.option("--story", "stories", multiple=True, metavar="NAME", help="Only this story; may be repeated.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["records", "watch"], case_sensitive=False),
    default="records",
    show_default=True,
    help="Records as Kafka carries them, or Kubernetes watch JSON. `import` reads both.",
)
@click.option("-o", "--output", metavar="FILE", default="-", help="Write here, not to standard output.")
@click.option("--truth", type=Path, metavar="FILE", help="Also write what really happened, as JSON.")
@options.kafka
@options.topic
@options.pass_settings
def command(
    settings: api.Settings,
    seed: int,
    count: int,
    duration: float,
    start: datetime | None,
    pods_per_hour: float,
    fault_rate: float,
    stories: tuple[str, ...],
    output_format: str,
    output: str,
    truth: Path | None,
) -> None:
    """Write a simulated fleet's stream, or send it to Kafka."""
    from whypending.simulate import Fleet, Simulation, clusters

    to_kafka = "kafka.brokers" in options.given()
    if to_kafka and (output != "-" or output_format != "records"):
        raise click.UsageError("--kafka sends records to the topic. Leave out --output and --format.")
    if not 0 < duration <= _LONGEST.total_seconds():
        raise click.UsageError("--duration must be more than zero, and ten years at most.")
    if truth:
        outputs.require_no_store(truth)
    fleet = Fleet(
        seed=seed,
        clusters=clusters(count),
        start=start or _default_start(timedelta(seconds=duration)),
        duration=timedelta(seconds=duration),
        pods_per_hour=pods_per_hour,
        fault_rate=fault_rate,
        stories=stories or None,
    )
    simulation = Simulation(fleet)
    if to_kafka:
        from whypending.admin.importing import into_kafka

        into_kafka(simulation.records(), settings)
        console.note(f"Sent the simulated fleet to the topic {settings.kafka.topic}.")
    else:
        with click.open_file(output, "wb") if output == "-" else outputs.replacing(Path(output)) as stream:
            stream.writelines(_lines(simulation, output_format))
    if truth:
        outputs.write_whole(truth, msgspec.json.encode(simulation.truth) + b"\n")


def _default_start(duration: timedelta) -> datetime:
    """Early enough for the stream to end in the past, since a store takes no record from the future."""
    start = _USUAL_START
    while start + duration > datetime.now(UTC):
        start -= timedelta(weeks=52)
    return start


def _lines(simulation: "Simulation", output_format: str) -> Iterator[bytes]:
    from whypending.ingest.codec import encode_records

    if output_format == "records":
        yield from map(encode_records, simulation.records())
        return
    for cluster, _, change, body in simulation.watch_events():
        yield msgspec.json.encode({"clusterName": cluster, "type": change, "object": body}) + b"\n"
