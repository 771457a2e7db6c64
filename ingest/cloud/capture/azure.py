"""Scale sets and the activity log, through Azure's management SDKs. AKS exposes no boot log."""

import re
from datetime import UTC, datetime
from typing import Any

from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.core.pipeline import policies
from azure.identity import DefaultAzureCredential
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.monitor import MonitorManagementClient

from whypending.ingest.cloud.capture.clouds import (
    NO_SUCH_NAME,
    TIMEOUT_SECONDS,
    Call,
    Machine,
    NotReadError,
    Page,
    Probe,
    Trouble,
    trouble_of_status,
)
from whypending.ingest.cloud.replies import azure as replies
from whypending.ingest.cloud.replies.forms import Json, text, time
from whypending.model.settings.clusters import CloudAccess

_PLACE = re.compile(r"(?i)/subscriptions/([\w-]+)/resourceGroups/([\w.()-]+)/")
_PUBLIC_CLOUD = "https://management.azure.com"
_IN_SCALE_SETS = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines"
_TIMEOUTS = {"connection_timeout": TIMEOUT_SECONDS, "read_timeout": TIMEOUT_SECONDS}


class Client:
    history_form = replies.ACTIVITY_LOG
    machine_form = replies.MACHINES

    def __init__(self, access: CloudAccess, provider_id: str) -> None:
        if not (place := _PLACE.search(provider_id)):
            raise NotReadError("unplaced")
        subscription, self._resource_group = place.groups()
        url = access.endpoint or _PUBLIC_CLOUD
        credential = DefaultAzureCredential(retry_total=0, **_TIMEOUTS)
        # A sovereign cloud needs tokens issued for its own management address.
        audience = url.rstrip("/") if url.startswith("https://management.") else _PUBLIC_CLOUD

        def connect(client: Any) -> Any:
            # The usual policies would retry, and would register a resource provider, which is a write.
            steps = [policies.UserAgentPolicy("whypending"), policies.ContentDecodePolicy()]
            if access.is_encrypted:
                steps.append(policies.BearerTokenCredentialPolicy(credential, f"{audience}/.default"))
            return client(credential, subscription, url, policies=steps, **_TIMEOUTS)

        self._compute = connect(ComputeManagementClient)
        self._monitor = connect(MonitorManagementClient)

    def history(self, group: str, since: datetime, until: datetime) -> Call:
        where = (
            f"eventTimestamp ge '{since:%FT%TZ}' and eventTimestamp le '{until:%FT%TZ}' "
            f"and resourceGroupName eq '{self._resource_group}'"
        )

        def fetch(token: str | None) -> Page:
            fields = "eventTimestamp,operationName,properties,resourceId,status"
            pages = self._monitor.activity_logs.list(where, select=fields).by_page(token)
            entries = (entry.serialize(keep_readonly=True) for entry in next(pages))
            ours = [
                entry
                for entry in entries
                if (replies.scale_set_of(text(entry, "resourceId")) or "").lower() == group.lower()
            ]
            return Page(ours, pages.continuation_token)

        return Call("Microsoft.Insights/eventtypes/values/read", fetch)

    def machines_of(self, group: str) -> Call:
        def fetch(token: str | None) -> Page:
            # An AKS pool of standalone VMs is named `pool/size`, and has no scale set.
            if not re.fullmatch(r"\w[\w.-]*", group):
                raise NotReadError("unplaced")
            machines = self._compute.virtual_machine_scale_set_vms
            pages = machines.list(self._resource_group, group, expand="instanceView").by_page(token)
            return Page([machine.as_dict() for machine in next(pages)], pages.continuation_token)

        return Call(f"{_IN_SCALE_SETS}/read", fetch)

    def machine(self, provider_id: str) -> Call:
        name, scale_set = provider_id.rpartition("/")[2], replies.scale_set_of(provider_id)

        def fetch(_: str | None) -> Page:
            if scale_set:
                machines = self._compute.virtual_machine_scale_set_vms
                view = machines.get_instance_view(self._resource_group, scale_set, name)
            else:
                view = self._compute.virtual_machines.instance_view(self._resource_group, name)
            return Page([{"id": provider_id, "instanceView": view.as_dict()}])

        kind = _IN_SCALE_SETS if scale_set else "Microsoft.Compute/virtualMachines"
        return Call(f"{kind}/instanceView/read", fetch)

    def identify(self, element: Json) -> Machine:
        return Machine(text(element, "id"), time(element, "properties", "timeCreated"))

    def boot_log(self, machine: Machine) -> None:
        return None

    def probes(self) -> list[Probe]:
        now = datetime.now(UTC)
        return [
            Probe(self.history(NO_SUCH_NAME, now, now), expects_gone=False),
            Probe(self.machines_of(NO_SUCH_NAME)),
            Probe(self.machine(f"/virtualMachineScaleSets/{NO_SUCH_NAME}/virtualMachines/0")),
            Probe(self.machine(NO_SUCH_NAME), needed_for="Karpenter's machines"),
        ]

    def trouble_of(self, error: Exception) -> Trouble:
        if isinstance(error, ClientAuthenticationError):
            return "no_credentials"
        return trouble_of_status(error.status_code if isinstance(error, HttpResponseError) else None)
