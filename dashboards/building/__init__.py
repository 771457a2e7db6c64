"""The dashboards' source. `python -m whypending.dashboards.building` writes their JSON."""

from whypending.dashboards.building import autoscaling, failure_classes, fleet, time_to_schedule, workload
from whypending.dashboards.documents import to_text


def build() -> dict[str, str]:
    """The text of each generated file, by name."""
    pages = (fleet, time_to_schedule, failure_classes, autoscaling, workload)
    return {f"{document['uid']}.json": to_text(document) for document in (page.build() for page in pages)}
