"""How records become tables, and for how long both are kept."""

from typing import Annotated

import msgspec

from whypending.model.settings.base import Section
from whypending.model.settings.clusters import Seconds

Days = Annotated[float, msgspec.Meta(ge=1, le=36_500)]


class AnalysisSettings(Section, frozen=True):
    """The `[analysis]` table. After a change, `rebuild` applies it to history."""

    # cluster-autoscaler's `max-node-provision-time` and Karpenter's registration timeout.
    join_deadline_seconds: Seconds = 900
    # cluster-autoscaler's `max-node-startup-time`, from registration to Ready.
    ready_deadline_seconds: Seconds = 900
    # From Ready to advertising GPUs.
    gpu_deadline_seconds: Seconds = 600
    # Read from the pod, else from its namespace.
    team_label: str | None = None
    # Labels to keep beside each wait, read in the same way.
    keep_labels: tuple[str, ...] = ()
    # `key=value`: pods with this label only hold capacity, and count in no figure.
    placeholder_selector: Annotated[str, msgspec.Meta(pattern=r"^([^=,]+=[^=,]*)?$")] | None = None
    # A node label whose value is the autoscaler's name for the node's group.
    node_group_label: str | None = None
    # A file of further classification rules.
    rules: str | None = None
    # The rules that a store remembers, for when no file is named.
    rules_text: str | None = None


class RetentionSettings(Section, frozen=True):
    """The `[retention]` table, counted back from each cluster's clock."""

    facts_days: Days = 35
    history_days: Days = 400

    def __post_init__(self) -> None:
        if self.history_days < self.facts_days:
            raise ValueError("history_days must be at least facts_days")
