"""Settings that can differ from one cluster to the next."""

from typing import Annotated, Literal

import msgspec

from whypending.model.settings.base import Section

Provider = Literal["gke", "aks", "eks", "coreweave", "other"]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class ClusterSettings(Section, frozen=True):
    """A `[clusters.NAME]` table. A deadline left out is the one under `[analysis]`."""

    # The kubeconfig context that this name stands for.
    context: str | None = None
    provider: Provider | None = None
    # No more data is expected, so the cluster's silence is no fault.
    retired: bool | None = None
    join_deadline_seconds: Seconds | None = None
    ready_deadline_seconds: Seconds | None = None
    gpu_deadline_seconds: Seconds | None = None
