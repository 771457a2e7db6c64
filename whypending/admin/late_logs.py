"""Dates an imported boot log by the store's scale-ups, since the log may not say when its machine was
launched.
"""

import logging
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from whypending.ingest.readers import Tally
from whypending.ingest.readers.tally import STATEMENT
from whypending.model.machines import machine_name
from whypending.model.records import CLOUD, EventRecord, Record
from whypending.sql.client import Reader

log = logging.getLogger(__name__)

_FAILED = """
    SELECT cluster, triggered_at, coalesce(provider_ids, []) FROM work.scale_ups
    WHERE outcome <> 'succeeded' AND autoscaler IS NOT NULL
    ORDER BY triggered_at DESC, scale_up_id LIMIT 10000
"""


class Failed(NamedTuple):
    cluster: str
    triggered_at: datetime
    provider_ids: list[str]


def failed_scale_ups(reader: Reader) -> list[Failed]:
    """The latest first."""
    return [Failed(*row) for row in reader.query(_FAILED).rows]


def dated(chunks: Iterable[list[Record]], tally: Tally, failed: list[Failed]) -> Iterator[list[Record]]:
    """Gives each of the cloud's records the time of its machine's scale-up.

    One with no time and no known machine gets that of the latest failed scale-up.
    """
    by_machine = {(each.cluster, machine_name(id_)): each for each in failed for id_ in each.provider_ids}
    latest = {each.cluster: each for each in reversed(failed)}
    for chunk in chunks:
        guesses = set[tuple[str, datetime]]()
        for record in chunk if tally.read[STATEMENT] else ():
            if not (isinstance(record, EventRecord) and record.kind == CLOUD):
                continue
            own = by_machine.get((record.cluster, record.name or ""))
            if not own and tally.is_undated and (own := latest.get(record.cluster)):
                guesses.add((own.cluster, own.triggered_at))
            if own:
                record.first_seen = record.last_seen = own.triggered_at
        for cluster, at in sorted(guesses):
            log.warning(
                "The cloud's evidence has no time, so it is taken to be about the last scale-up of %s "
                "that did not succeed, at %s. For another, give that one's time as --now.",
                *(cluster, f"{at:%Y-%m-%dT%H:%M:%SZ}"),
            )
        yield chunk
