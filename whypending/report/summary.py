"""The sentences that open the report, and the warnings that go with them."""

from datetime import datetime, tzinfo

from whypending.model.targets import FEW_WAITS
from whypending.report import wording
from whypending.report.figures import Coverage, Report
from whypending.report.headline import headline
from whypending.report.wording import PODS, count, gpu_hours, listed, p95, percent

# A watcher's restart leaves a gap of seconds, which the coverage table shows and nobody need be warned of.
_WELL_WATCHED = 0.99
# A smaller change is called none.
_NOTABLE = 0.05


def sentences(report: Report) -> list[str]:
    """Whether the targets were met, what the period cost, what changed and what to fix."""
    if not report.has_data:
        when = f"{'from' if report.week else 'in'} {wording.dates(report)}"
        return [
            f"Nothing is on record for {wording.subject(report)} {when}.",
            f"No figure can be given, and that does not show that the {report.period} went well.",
            wording.data_held(report.basis.weeks_with_data),
        ]
    return [headline(report), _cost(report), _change(report), _first_fix(report)]


def caveats(report: Report) -> list[str]:
    notes = ["This data is simulated: it describes no real fleet."] if report.simulated else []
    if not report.has_data:
        return notes
    if report.data_until < report.ended_at:
        until = wording.moment(report.data_until, report.time_zone)
        notes.append(f"This is a partial {report.period}: the data ends on {until}.")
    if rejected := report.basis.rejected_records:
        notes.append(
            f"{count(rejected, 'record')} could not be read, so the figures may look better than the "
            f"{report.period} was. The table rejected_records says why."
        )
    coverage = report.basis.coverage
    if thin := [each for each in coverage if _least(each) < _WELL_WATCHED and not each.from_files]:
        shares = listed(f"{each.cluster} ({percent(_least(each))})" for each in thin)
        notes.append(f"Not watched throughout, so some waits, causes or idle GPUs may be missing: {shares}.")
    if narrow := [each.cluster for each in coverage if each.namespaces]:
        notes.append(
            f"Watched in some namespaces only, for all or part of the {report.period}: {listed(narrow)}."
        )
    if files := [each.cluster for each in coverage if each.from_files]:
        notes.append(f"Known from imported files alone, which show only some pods: {listed(files)}.")
    if (hours := (report.ended_at - report.started_at).total_seconds() / 3600) % 24:
        notes.append(f"The clocks changed, so this {report.period} has {hours:g} hours.")
    return notes


def outdated(clock: datetime, zone: tzinfo) -> str:
    return f"This is not the latest week: the data ends on {clock.astimezone(zone):%Y-%m-%d}."


def _least(coverage: Coverage) -> float:
    """The lowest coverage of pods, events and nodes.

    Nodes that were never watched are ignored: they give no figures at all, while partly watched ones give low
    ones.
    """
    return min(coverage.pods, coverage.events, coverage.nodes or 1)


def _cost(report: Report) -> str:
    hours, use = report.gpu_hours_waiting, report.gpu_use
    waits = [
        f"Faults kept work waiting for {gpu_hours(hours.faults)}"
        if hours.faults
        else "No GPU work was seen to wait on a fault"
    ]
    if hours.for_room:
        how_many = "all" if hours.for_room == hours.faults else wording.number(hours.for_room)
        waits[0] += f", {how_many} of them for lack of room"
    if hours.queue:
        waits.append(f"batch queues held jobs for {gpu_hours(hours.queue)}")
    waiting = f"{', and '.join(waits)}."
    if use is None or not (whole := use.total).installed_gpu_hours:
        return waiting

    def priced(amount: float | None) -> str:
        return f" ({wording.cost(amount, use.currency, whole.unpriced_gpu_hours)})" if amount else ""

    def share(part: float, digits: int) -> str:
        return percent(part / whole.installed_gpu_hours, digits).replace("<", "under ")

    idle = f"{share(whole.idle_gpu_hours, 0)} stood idle{priced(whole.idle_cost)}"
    unusable = f"{share(whole.unusable_gpu_hours, 1)} were unusable"
    parts = [idle, *[unusable + priced(whole.unusable_cost)] * bool(whole.unusable_gpu_hours)]
    return f"Of {gpu_hours(whole.installed_gpu_hours)} paid for, {' and '.join(parts)}. {waiting}"


def _change(report: Report) -> str:
    (before, now), period = report.trend[-2:], report.period
    if not before.has_data:
        return f"There is no data for the {period} before to compare with."
    changes = []
    if report.comparable:
        old, new = before.gpu_hours_waiting.faults, now.gpu_hours_waiting.faults
        if old or new:
            moved = _moved(old, new, wording.number(old), gpu_hours(new))
            changes.append(f"waiting on faults {moved}")
    leading = now.leading_waits()
    earlier = before.waits_of(leading.work) if leading else None
    if leading and earlier and min(leading.waits, earlier.waits) >= FEW_WAITS:
        moved = _moved(earlier.p95_seconds, leading.p95_seconds, p95(earlier), p95(leading))
        smaller = min(earlier, leading, key=lambda waits: waits.p95_seconds)
        if p95(earlier) == p95(leading):
            moved = f"was again {p95(leading)}"
        elif wording.may_grow(smaller, smaller.p95_seconds):
            # Do not say which way it moved: unfinished waits may yet make the smaller figure the larger.
            moved = f"went from {p95(earlier)} to {p95(leading)}"
        changes.append(f"the 95th-percentile wait of {PODS[leading.work]} {moved}")
    unlike = "were watched for different lengths of time, so their totals are not compared"
    if changes:
        aside = "" if report.comparable else f" The two {period}s {unlike}."
        return f"Against the {period} before, {', and '.join(changes)}.{aside}"
    if report.comparable:
        return (
            f"No GPU work waited on a fault the {period} before either, and the waits are too few to compare."
        )
    return f"This {period} and the one before {unlike}."


def _moved(old: float, new: float, was: str, is_now: str) -> str:
    if abs(new - old) <= _NOTABLE * old or was == is_now:
        return f"held at about {is_now}"
    return f"{'rose' if new > old else 'fell'} from {was} to {is_now}"


def _first_fix(report: Report) -> str:
    action = next((each for each in report.actions if not each.is_ordinary), None)
    if action:
        what = wording.quoted(wording.cause(action.failure_class))
        where = f"{'most of all in' if action.clusters[1:] else 'in'} {action.clusters[0]}"
        return f"The top fault was {what}, which held up {wording.saving(action)}, {where}."
    # Skip incidents whose class already has an action.
    told = {each.failure_class for each in report.actions}
    if first := next((each for each in report.incidents if each.root_cause not in told), None):
        what = wording.quoted(wording.cause(first.root_cause))
        return (
            f"Nothing broken kept a pod waiting. The incident to look at first is {what} in {first.cluster}."
        )
    return (
        "Nothing was seen to be broken: work waited only for room."
        if told
        else "Nothing on record calls for a fix."
    )
