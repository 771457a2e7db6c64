"""What would have saved the waiting on each class of fault."""

from collections.abc import Sequence

from whypending.model.catalogue import Catalogue
from whypending.report import wording
from whypending.report.figures import Action, by_urgency
from whypending.report.measuring import hours
from whypending.report.measuring.demand import Waiting
from whypending.report.measuring.scope import Scope
from whypending.report.measuring.sums import DIGITS, by_size

_NO_ADVICE = {"description": "A class of a rules file that is no longer in use", "advice": "See that file."}
# Idle GPUs are mentioned if they could have covered more than the first share of the waiting. Above the
# second, the report does not advise buying more.
_WORTH_NAMING, _NEARLY_ALL = 0.05, 0.95


def measure(
    scope: Scope, catalogue: Catalogue, spent: Sequence[hours.Spent], waiting: Sequence[Waiting]
) -> list[Action]:
    """One for each class."""
    classes = {row["failure_class"]: row for row in scope.rows("FROM failure_classes")}
    shortages = catalogue.where(lambda traits: traits.wants_more_machines)
    actions = []
    for loss in by_urgency(hours.by_class(spent)):
        name, entry = loss.failure_class, classes.get(loss.failure_class, _NO_ADVICE)
        own = [row for row in spent if row.failure_class == name]
        sampled = [row for row in waiting if row.failure_class == name and name in shortages]
        covered = sum(row.idle_here + row.idle_elsewhere for row in sampled)
        whole = sum(row.waiting for row in sampled)
        share = covered / whole if covered > _WORTH_NAMING * whole else 0
        actions.append(
            Action(
                failure_class=name,
                owner=loss.owner,
                gpu_hours_by_owner=loss.gpu_hours_by_owner,
                is_ordinary=loss.is_ordinary,
                description=entry["description"],
                action=_idle_first(entry["advice"], sampled, share, loss.gpu_hours),
                gpu_hours_saved=loss.gpu_hours,
                wait_hours_saved=loss.wait_hours,
                idle_gpu_hours=round(share * loss.gpu_hours, DIGITS),
                clusters=hours.costliest(own, lambda row: row.cluster),
                teams=hours.costliest(own, lambda row: row.team),
            )
        )
    return actions


def _idle_first(advice: str, sampled: Sequence[Waiting], share: float, gpu_hours: float) -> str:
    if not share:
        return advice
    families = by_size((row.gpu_family, row.idle_here + row.idle_elsewhere) for row in sampled)
    places = by_size(
        place
        for row in sampled
        for place in ((row.cluster, row.idle_here), (row.idle_cluster, row.idle_elsewhere))
    )
    idle = f"the {wording.listed(families, 3)} GPUs that stand idle in {wording.listed(places, 3)}"
    use = f"Let this work use {idle}"
    if share >= _NEARLY_ALL:
        return f"{use}. They were enough in number, so there is no need to buy more."
    rest = wording.gpu_hours((1 - share) * gpu_hours)
    return f"{use}. Only for the other {rest}: {wording.uncapitalised(advice)}"
