"""Matches the clouds' errors and boot logs to scale-ups: by machine, else by group and time, else by time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from whypending.analytics.config import LATE_JOIN, SKEW
from whypending.analytics.diagnose import cloud
from whypending.analytics.diagnose.cloud import Account, Said, Tie
from whypending.analytics.frames import rows_by
from whypending.analytics.inputs import Inputs
from whypending.analytics.providers import describe_groups
from whypending.analytics.schemas import SCALE_UPS
from whypending.model.catalogue import Catalogue
from whypending.model.machines import machine_name

# How long after its scale-up a log may have been written. It must stay below the lookback.
_LONGEST_AFTER = timedelta(hours=1)
# A statement can be this much older than its scale-up: the autoscaler's event follows the API call, and
# clocks differ.
_LONGEST_BEFORE = 6 * SKEW
# In groups with these prefixes, each machine's name begins with the group's key.
_NAME_THEIR_MACHINES = ("gke-", "gk3-", "aks-")


class _Statement(NamedTuple):
    at: datetime
    until: datetime
    subject: str
    # The machine's name.
    name: str | None
    node_group: str | None
    group_key: str | None
    reason: str
    message: str
    failure_class: str | None


class _Candidate(NamedTuple):
    triggered_at: datetime
    scale_up_id: str
    outcome: str
    failure_class: str | None
    claim: str | None
    node_group: str | None
    group_key: str | None
    provider_ids: list[str] | None


_Tied = list[tuple[_Statement, Tie]]


def revised(inputs: Inputs, scale_ups: pl.DataFrame) -> pl.DataFrame:
    """The scale-ups revised by the cloud's statements, plus a new one, with no id yet, for each unmatched
    failure."""
    signals = inputs.signals("cloud").filter(inputs.of_cluster("is_shared"))
    if signals.is_empty():
        return scale_ups
    # Leave out stored scale-ups with no autoscaler: those were inferred from statements, and are rebuilt
    # below.
    around = inputs["scale_ups"].filter(~inputs.in_window("triggered_at")).drop_nulls("autoscaler")
    candidates = rows_by(describe_groups(pl.concat([scale_ups, around])), "cluster", _Candidate)
    tied: defaultdict[str, _Tied] = defaultdict(list)
    implied: list[dict[str, Any]] = []
    for cluster, statements in rows_by(describe_groups(signals), "cluster", _Statement).items():
        near, alone = sorted(candidates.get(cluster, ()), key=lambda each: each[:2]), []
        for statement in sorted(statements, key=lambda each: each[:3]):
            its_own, tie = _scale_ups_of(statement, near, inputs.catalogue)
            for scale_up in its_own:
                tied[scale_up.scale_up_id].append((statement, tie))
            alone += [statement] * (not its_own)
        implied += _implied(cluster, alone, inputs.catalogue)
    has_statements = pl.col("scale_up_id").is_in(list(tied))
    is_watched = inputs.of_cluster("pods_watched_since").is_not_null()
    rows = scale_ups.filter(has_statements).with_columns(is_watched=is_watched).iter_rows(named=True)
    changed = [_revised(row, tied[row["scale_up_id"]], inputs.catalogue) for row in rows]
    return pl.concat(
        [
            scale_ups.filter(~has_statements),
            pl.DataFrame([*changed, *implied], schema=scale_ups.schema).filter(
                inputs.in_window("triggered_at")
            ),
        ]
    )


def _scale_ups_of(
    statement: _Statement, candidates: Sequence[_Candidate], catalogue: Catalogue
) -> tuple[list[_Candidate], Tie]:
    """The scale-ups that a statement is about, and how they matched. `candidates` must be sorted by time."""
    first = bisect_left(candidates, statement.at - _LONGEST_AFTER, key=attrgetter("triggered_at"))
    last = bisect_right(candidates, statement.at + _LONGEST_BEFORE, key=attrgetter("triggered_at"))
    by_tie: defaultdict[Tie | None, list[_Candidate]] = defaultdict(list)
    for each in candidates[first:last]:
        by_tie[_tie(statement, each)].append(each)
    if named := by_tie["machine"] or by_tie["group"]:
        return named[-1:], "machine" if by_tie["machine"] else "group"
    by_group: defaultdict[str | None, list[_Candidate]] = defaultdict(list)
    for each in by_tie["time"]:
        by_group[each.node_group].append(each)

    def need_of_a_cause(tries: list[_Candidate]) -> tuple[object, ...]:
        is_explained = cloud.names_a_cause(tries[-1].failure_class, catalogue)
        return not is_explained, any(each.failure_class for each in tries), tries[-1][:2]

    # Only the time matches, so we cannot tell which try it is about. Attach it to every try of the likeliest
    # group.
    return max(by_group.values(), key=need_of_a_cause, default=[]), "time"


def _tie(statement: _Statement, scale_up: _Candidate) -> Tie | None:
    machine, key = statement.name, scale_up.group_key
    if machine and machine in map(machine_name, scale_up.provider_ids or ()):
        return "machine"
    if statement.node_group and key:
        return "group" if key == statement.group_key and not scale_up.claim else None
    if machine and key and key.startswith(_NAME_THEIR_MACHINES):
        return "group" if machine.startswith(key) else None
    has_another_machine = machine and scale_up.claim and scale_up.provider_ids
    return None if has_another_machine or scale_up.outcome == "succeeded" else "time"


def _read(tied: _Tied, catalogue: Catalogue) -> list[Said]:
    return [cloud.read(it.reason, it.message, it.until, tie, it.failure_class, catalogue) for it, tie in tied]


def _revised(row: dict[str, Any], tied: _Tied, catalogue: Catalogue) -> dict[str, Any]:
    row = row | {"statements": [statement.subject for statement, _ in tied]}
    if row["outcome"] == "succeeded":
        return row
    joined = row["joined_nodes"] or 0
    account = Account(
        *(row["outcome"], row["failure_class"], row["message"]),
        lacks_nodes=joined < (row["requested_nodes"] or 1),
        is_watched=row["is_watched"],
        has_nodes=joined > 0,
    )
    revision, rule = cloud.revise(account, _read(tied, catalogue), catalogue)
    if revision is None:
        return row
    known_at = min(max(revision.said.read_at, row["triggered_at"]), row["deadline_at"])
    failed_at = row["ended_at"] if row["failure_class"] else known_at
    return row | {
        "outcome": "partial" if row["ready_nodes"] else "failed",
        "ended_at": min(failed_at, known_at) if revision.said.is_final else failed_at,
        "failure_class": revision.failure_class,
        "message": revision.said.message,
        "inferred": revision.doubts is not None,
        "doubts": revision.doubts,
        "rule": rule,
    }


def _implied(cluster: str, statements: Iterable[_Statement], catalogue: Catalogue) -> list[dict[str, Any]]:
    """Infer scale-ups from failures that match none.

    Failures of one group at about the same time count as one.
    """
    tries: defaultdict[tuple[str | None, float], _Tied] = defaultdict(list)
    for each in statements:
        tries[each.node_group, each.at.timestamp() // LATE_JOIN.total_seconds()].append((each, "alone"))
    rows = []
    for (group, _), tied in tries.items():
        at = tied[0][0].at
        row = dict.fromkeys(SCALE_UPS.names) | {
            "cluster": cluster,
            "node_group": group,
            "outcome": "unknown",
            "is_watched": False,
            "triggered_at": at,
            "deadline_at": at,
            "provider_ids": sorted({each.name for each, _ in tied if each.name}),
        }
        rows.append(_revised(row, tied, catalogue))
    return [row for row in rows if row["failure_class"]]
