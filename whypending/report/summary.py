"""The sentences that open the report, and the warnings that go with them."""

from datetime import datetime, tzinfo

from whypending.report import wording
from whypending.report.figures import Attainment, Coverage, Report, Waits
from whypending.report.wording import FEW_WAITS, PODS, count, duration, gpu_hours, listed, percent

# A watcher's restart leaves a gap of seconds, which the coverage table shows and nobody need be warned of.
_WELL_WATCHED = 0.99
# A smaller change is called none.
_NOTABLE = 0.05


def sentences(report: Report) -> list[str]:
    """How the week went, what it cost, what changed and what to fix."""
    if not report.has_data:
        return [
            f"Nothing is on record for {wording.subject(report)} from {wording.dates(report)}.",
            "No figure can be given, and that does not show that the week went well.",
            wording.data_held(report.basis.weeks_with_data),
        ]
    return [_how_it_went(report), _cost(report), _change(report), _first_fix(report)]


def caveats(report: Report) -> list[str]:
    notes = ["This data is simulated: it describes no real fleet."] if report.simulated else []
    if not report.has_data:
        return notes
    if report.data_until < report.ended_at:
        until = wording.moment(report.data_until, report.time_zone)
        notes.append(f"This is a partial week: the data ends on {until}.")
    if rejected := report.basis.rejected_records:
        notes.append(
            f"{count(rejected, 'record')} could not be read, so the figures may look better than the week "
            "was. The table rejected_records says why."
        )
    coverage = report.basis.coverage
    if thin := [each for each in coverage if _least(each) < _WELL_WATCHED and not each.from_files]:
        shares = listed(f"{each.cluster} ({percent(_least(each))})" for each in thin)
        notes.append(f"Not watched throughout, so some waits or causes may be missing: {shares}.")
    if narrow := [each.cluster for each in coverage if each.namespaces]:
        notes.append(f"Watched in some namespaces only, for all or part of the week: {listed(narrow)}.")
    if files := [each.cluster for each in coverage if each.from_files]:
        notes.append(f"Known from imported files alone, which show only some pods: {listed(files)}.")
    if (hours := (report.ended_at - report.started_at).total_seconds() / 3600) != 7 * 24:
        notes.append(f"The clocks changed, so this week has {hours:g} hours.")
    return notes


def outdated(clock: datetime, zone: tzinfo) -> str:
    return f"This is not the latest week: the data ends on {clock.astimezone(zone):%Y-%m-%d}."


def results(report: Report) -> list[tuple[Waits, Attainment]]:
    """Each target over everything in scope, those for GPU work first."""
    groups = [report.trend[-1].waits_of(work) for work in ("gpu", "all", "other")]
    return [(group, target) for group in groups if group for target in group.targets]


def _least(coverage: Coverage) -> float:
    return min(coverage.pods, coverage.events)


def _leading(report: Report) -> Waits | None:
    return report.trend[-1].waits_of("gpu") or report.trend[-1].waits_of("other")


def _how_it_went(report: Report) -> str:
    if (leading := _leading(report)) is None:
        return "No pod began to wait for a node this week."
    if not (found := results(report)):
        return f"The 95th percentile of time to schedule for {PODS[leading.work]} was {_p95(leading)}."
    (group, target), *others = found
    pods, within = PODS[group.work], duration(target.within_seconds)
    if target.attainment is None:
        lead = f"It is too early to judge {pods}: none has been scheduled, and none has waited {within}"
    else:
        verdict = {"met": "met their", "missed": "missed their", "undecided": "may yet miss their"}
        decided = target.met + target.missed
        how_many = f"{target.met} of {decided}" if decided < FEW_WAITS else wording.attained(target)
        # The table has them all. Here they are named only where they could change the verdict.
        undecided = f", with {target.undecided:,} undecided" * (target.status == "undecided")
        lead = (
            f"{wording.capitalised(pods)} {verdict[target.status]} target of {target.percent:g}% scheduled "
            f"within {within}, at {how_many}{undecided}"
        )
    missed = [
        f"{each.percent:g}% of {PODS[waits.work]} within {duration(each.within_seconds)}"
        for waits, each in others
        if each.status == "missed"
    ]
    if missed:
        return f"{lead}; the target of {listed(missed)} was missed."
    if others and all(each.status == "met" for _, each in others):
        return f"{lead}; {'the other target was' if len(others) == 1 else 'the other targets were'} met."
    return f"{lead}."


def _cost(report: Report) -> str:
    hours, unusable = report.gpu_hours_waiting, report.gpu_hours_unusable
    parts = [
        f"Faults kept work waiting for {gpu_hours(hours.faults)}"
        if hours.faults
        else "No GPU work was seen to wait on a fault"
    ]
    if hours.queue:
        parts.append(f"batch queues held jobs for {gpu_hours(hours.queue)}")
    if unusable and unusable.gpu_hours:
        price = wording.money(unusable.cost, unusable.currency)
        cost = f" ({'at least ' * bool(unusable.unpriced_gpu_hours)}{price})" if unusable.cost else ""
        parts.append(f"{gpu_hours(unusable.gpu_hours)}{cost} were paid for and unusable")
    return f"{', '.join(parts[:-1])}, and {parts[-1]}." if len(parts) > 1 else f"{parts[0]}."


def _change(report: Report) -> str:
    before, now = report.trend[-2:]
    if not before.has_data:
        return "There is no data for the week before to compare with."
    changes = []
    if report.comparable:
        old, new = before.gpu_hours_waiting.faults, now.gpu_hours_waiting.faults
        if old or new:
            moved = _moved(old, new, wording.number(old), gpu_hours(new))
            changes.append(f"waiting on faults {moved}")
    leading = _leading(report)
    earlier = before.waits_of(leading.work) if leading else None
    if leading and earlier and min(leading.waits, earlier.waits) >= FEW_WAITS:
        moved = _moved(earlier.p95_seconds, leading.p95_seconds, _p95(earlier), _p95(leading))
        if _p95(earlier) == _p95(leading):
            moved = f"was again {_p95(leading)}"
        elif min(earlier, leading, key=lambda waits: waits.p95_seconds).lower_bound:
            # The smaller of the two may yet be the larger.
            moved = f"went from {_p95(earlier)} to {_p95(leading)}"
        changes.append(f"the 95th-percentile wait of {PODS[leading.work]} {moved}")
    unlike = "were not watched for a like time, so their totals are not compared"
    if changes:
        aside = "" if report.comparable else f"; the two weeks {unlike}"
        return f"Against the week before, {', and '.join(changes)}{aside}."
    if report.comparable:
        return "No GPU work waited on a fault the week before either, and the waits are too few to compare."
    return f"This week and the one before {unlike}."


def _moved(old: float, new: float, was: str, is_now: str) -> str:
    if abs(new - old) <= _NOTABLE * old or was == is_now:
        return f"held at about {is_now}"
    return f"{'rose' if new > old else 'fell'} from {was} to {is_now}"


def _p95(waits: Waits) -> str:
    seconds = waits.p95_seconds // 60 * 60 if waits.p95_seconds >= 600 else waits.p95_seconds
    return f"{'at least ' * waits.lower_bound}{duration(seconds)}"


def _first_fix(report: Report) -> str:
    if not report.actions:
        if not report.incidents:
            return "Nothing on record calls for a fix."
        first = report.incidents[0]
        return (
            f"No fault kept a pod waiting; of {count(report.incident_count, 'incident')}, the first to look "
            f"at is {wording.cause(first.root_cause)} in {first.cluster}."
        )
    action = report.actions[0]
    where = f"{'most of all in' if len(action.clusters) > 1 else 'in'} {action.clusters[0]}"
    cost = (
        gpu_hours(action.gpu_hours_saved)
        if action.gpu_hours_saved
        else f"{duration(action.wait_hours_saved * 3600)} of waiting"
    )
    # An acronym or a name keeps its capital.
    first_word = action.action.partition(" ")[0]
    advice = action.action[0].lower() + action.action[1:] if first_word.istitle() else action.action
    what = (
        "waiting of unknown cause"
        if action.failure_class == "unknown"
        else wording.cause(action.failure_class)
    )
    return f"The one thing most worth fixing is {what} ({cost}, {where}): {advice.rstrip('.')}."
