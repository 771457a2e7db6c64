"""Which clusters to watch, and how."""

from typing import Annotated

import msgspec

from whypending.model.settings.base import Section
from whypending.model.settings.clusters import Cloud, CloudEndpoint, Provider, Region, Seconds

# The API server takes a watch's length in whole seconds.
WatchSeconds = Annotated[int, msgspec.Meta(ge=1, le=600)]
Namespace = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")]


class WatchSettings(Section, frozen=True):
    """The `[watch]` table."""

    kubeconfig: str | None = None
    contexts: tuple[str, ...] = ()
    cluster: str | None = None
    provider: Provider | None = None
    namespaces: tuple[Namespace, ...] = ()
    services: bool = False
    log_tails: bool = False
    # As in `[clusters.NAME]`, for every cluster that is watched.
    cloud: Cloud | None = None
    cloud_region: Region | None = None
    cloud_endpoint: CloudEndpoint | None = None
    autoscaler_namespace: Namespace = "kube-system"
    # The first is for Pods, Nodes and Events, and the second for every other kind.
    heartbeat_seconds: WatchSeconds = 5
    slow_heartbeat_seconds: WatchSeconds = 30
    # How long the API server may say nothing when an answer is due.
    timeout_seconds: Seconds = 15
    # How often to look for new CRDs and new permissions.
    discovery_seconds: Seconds = 60
    # How often every object is sent again, for an analyzer that has missed messages.
    resync_seconds: Seconds = 21_600
    page_size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 500
