"""Whether the capture has what it needs: its extra, credentials, and each permission."""

from collections.abc import Iterator
from typing import Literal

from whypending.ingest.cloud.capture import clouds
from whypending.ingest.cloud.capture.agenda import SCHEMES
from whypending.ingest.cloud.capture.clouds import NotReadError, Probe, Trouble
from whypending.model.settings.clusters import CloudAccess

Result = tuple[Literal["ok", "warning", "failed"], str]

_REMEDIES: dict[Trouble, str] = {
    "no_credentials": " Give it a workload identity, or the SDK's usual variables.",
    "unplaced": " Let the watcher list Nodes and check `cloud`; on AWS, cloud_region also serves.",
    "failed": " Check the network, the proxy and cloud_endpoint.",
}


def check_cloud(access: CloudAccess, provider_ids: list[str]) -> Iterator[Result]:
    """`provider_ids` are those of some of the cluster's Nodes."""
    ours = (each for each in provider_ids if each.startswith(SCHEMES[access.cloud]))
    try:
        # Take the shortest id: Fargate's are longer, and name no instance.
        cloud = clouds.connect(access, min(ours, key=len, default=None))
        for probe in cloud.probes():
            yield _try(cloud, probe, access)
    except NotReadError as error:
        yield "failed", f"The cloud cannot be asked, as {_explain(error.trouble, access)}"


def _try(cloud: clouds.Cloud, probe: Probe, access: CloudAccess) -> Result:
    permission = probe.call.permission
    try:
        clouds.fetch(cloud, probe.call)
    except NotReadError as error:
        if error.trouble in ("no_credentials", "failed"):
            raise
        if error.trouble == "denied" and probe.needed_for:
            return "warning", f"Lacks {permission}. Grant it to read {probe.needed_for}."
        if error.trouble == "denied":
            return "failed", f"Lacks {permission}. Grant it to the watcher's identity."
        if error.trouble != "gone":
            return "warning", f"{permission} was not checked, as {_explain(error.trouble, access)}"
        if not probe.expects_gone:
            return "warning", f"{permission} was not checked, as the cloud knows no Node to try it on."
    return "ok", f"Has {permission}."


def _explain(trouble: Trouble, access: CloudAccess) -> str:
    return f"{clouds.reason_for(trouble, access)}.{_REMEDIES.get(trouble, '')}"
