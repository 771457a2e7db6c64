"""The three decisions most worth taking, in words that need no engineer."""

import re
from collections.abc import Iterator, Sequence

from whypending.report import wording
from whypending.report.figures import Action, Decision, Report
from whypending.report.gpu_figures import Demand, Use
from whypending.report.measuring.sums import total
from whypending.report.wording import gpu_hours, listed, percent

_MOST = 3
_LEAST_HOURS = 0.5
# Some GPUs are always idle between two pods. Below this share, that calls for no decision.
_NOTABLY_IDLE = 0.15
# Use rises and falls over a day, so a shorter record does not show that GPUs can be spared.
_LEAST_WATCHED_HOURS = 24
_COMMAND = re.compile(r"`|\bkubectl\b|\s--?[a-z]")


def most_worth_taking(report: Report) -> list[Decision]:
    """The decisions with the most GPU-hours at stake.

    The top fault is always included, ahead of any wait for capacity.
    """
    worthwhile = [
        each for each in report.actions if max(each.gpu_hours_saved, each.wait_hours_saved) >= _LEAST_HOURS
    ]
    faults = [_of_action(each, report) for each in worthwhile if not each.is_ordinary]
    for_room = [_of_action(each, report) for each in worthwhile if each.is_ordinary]
    for_room += _of_ordinary_waits(report)
    of_supply = list(_of_supply(report))
    top = faults[:1]
    others = sorted([*faults[1:], *for_room, *of_supply], key=lambda it: -it.gpu_hours)[: _MOST - len(top)]
    ahead = [each for each in others if each in of_supply and top and each.gpu_hours > top[0].gpu_hours]
    return [*ahead, *top, *(each for each in others if each not in ahead)]


def _of_action(action: Action, report: Report) -> Decision:
    what, where = wording.cause(action.failure_class), listed(action.clusters, 2)
    title = f"Deal with {wording.quoted(what)} in {where}"
    if action.failure_class == "unknown":
        title = f"Find out why work waited in {where}"
    elif action.is_ordinary:
        title = f"Shorten the wait for room in {where} ({what})"
    whose = ""
    if action.teams and not report.team:
        whose = f", {'most of all' if action.teams[1:] else 'all'} in team {action.teams[0]}"
    advice = "" if _COMMAND.search(action.action) else f" {action.action}"
    return Decision(
        title=title,
        reason=f"It held up {wording.saving(action)}{whose}.{advice}",
        owner=action.owner,
        gpu_hours=action.gpu_hours_saved,
        cost=None,
    )


def _of_ordinary_waits(report: Report) -> Iterator[Decision]:
    """Decisions about waits in which nothing was broken. They are made only where a target was missed."""
    missed = {each.measure for each in report.targets if each.status == "missed" or each.missed_by}
    hours = report.gpu_hours_waiting
    if missed and hours.waiting_for_node >= _LEAST_HOURS:
        yield Decision(
            title="Keep a spare node warm, or allow more time",
            reason=f"A target was missed, and {gpu_hours(hours.waiting_for_node)} of work waited for new "
            "nodes that came at their usual pace.",
            owner="platform",
            gpu_hours=hours.waiting_for_node,
            cost=None,
        )
    if "time_to_start" in missed and hours.queue >= _LEAST_HOURS:
        yield Decision(
            title="Review the queues' quotas",
            reason=f"A target for jobs was missed, and queues held them for {gpu_hours(hours.queue)}.",
            owner="platform",
            gpu_hours=hours.queue,
            cost=None,
        )


def _of_supply(report: Report) -> Iterator[Decision]:
    use, unusable = report.gpu_use, report.gpu_hours_unusable
    if use is None or unusable is None:
        return
    hours = (report.data_until - report.started_at).total_seconds() / 3600
    known = {it.cluster for it in report.basis.coverage if round(it.nodes * hours, 2) >= _LEAST_WATCHED_HOURS}
    # A family is judged only if the pool in which it was idlest has been watched for long enough.
    idlest = {each.gpu_family: each.cluster for each in reversed(use.pools)}
    idle = [
        each
        for each in use.families
        if idlest[each.gpu_family] in known
        and each.idle_gpu_hours
        >= max(_NOTABLY_IDLE * each.installed_gpu_hours, use.total.idle_gpu_hours / 20, 1)
    ]
    if idle:
        yield _of_idle_gpus(idle, use.pools, report.gpu_demand)
    if unusable.broken_gpu_hours >= 1:
        worst = max(unusable.pools, key=lambda it: it.broken_gpu_hours)
        yield Decision(
            title=f"Repair or return the broken GPUs in {worst.cluster}",
            reason="They were paid for, and no work could be given to them.",
            owner="platform",
            gpu_hours=sum(it.broken_gpu_hours for it in unusable.pools if it.cluster == worst.cluster),
            cost=None,
        )


def _of_idle_gpus(families: Sequence[Use], pools: Sequence[Use], demand: Sequence[Demand]) -> Decision:
    names = [each.gpu_family for each in families]
    hours = total(each.idle_gpu_hours for each in families)
    share = hours / sum(each.installed_gpu_hours for each in families)
    pool = next(each for each in pools if each.gpu_family in names)
    where = f"pool {pool.node_pool} of {pool.cluster}" if pool.node_pool else pool.cluster
    beside = sum(
        it.idle_here_gpu_hours + it.idle_elsewhere_gpu_hours for it in demand if it.gpu_family in names
    )
    meanwhile = f" Meanwhile {gpu_hours(beside)} of work waited for the same chips." * (beside >= 1)
    return Decision(
        title=" ".join(filter(None, ["Share or release the idle", listed(filter(None, names), 3), "GPUs"])),
        reason=f"They stood idle for {percent(share)} of the time, most of all in {where}.{meanwhile}",
        owner="platform",
        gpu_hours=hours,
        cost=round(sum(each.idle_cost or 0 for each in families), 2) or None,
    )
