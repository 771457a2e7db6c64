"""Pasted lines with no time or age are analysed as if they happened now. This hides those made-up times."""

import re
from datetime import datetime, timedelta

from msgspec import structs

from whypending.explain import wording
from whypending.explain.findings import Finding

# Undated lines are placed microseconds apart, just before the time of reading.
LINE_SPREAD = timedelta(milliseconds=100)


def without_time(finding: Finding, read_at: datetime) -> Finding:
    """The finding with each time that is really `read_at` set to null, and removed from its summary."""

    def known(at: datetime | None) -> datetime | None:
        return at if at and at < read_at - LINE_SPREAD else None

    moments = "|".join(wording.moment(at) for at in (read_at, read_at - LINE_SPREAD))
    when = rf" (?:at|by) (?:{moments})"
    summary = re.sub(rf" (?:It was last seen|This (?:ended|happened)){when}\.|{when}", "", finding.summary)
    chain = [structs.replace(it, at=known(it.at), last_at=known(it.last_at)) for it in finding.evidence]
    return structs.replace(
        finding, summary=summary, evidence=chain, since=known(finding.since), ended_at=known(finding.ended_at)
    )
