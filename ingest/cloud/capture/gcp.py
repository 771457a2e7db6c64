"""Compute Engine's managed groups and serial ports, through google-cloud-compute."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import compute_v1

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
from whypending.ingest.cloud.replies import gcp as replies
from whypending.ingest.cloud.replies.forms import Json, objects, text
from whypending.model.settings.clusters import CloudAccess

# A group's or an instance's URL, or a provider id.
_PLACE = re.compile(r"(?:projects/|^gce://)([\w.:-]+)/(?:zones/)?([\w-]+)/(?:instance\w*/)?([\w-]+)$")
_ONCE = {"retry": None, "timeout": TIMEOUT_SECONDS}
_LOG_BYTES = 2**20


class Client:
    history_form = replies.GROUP_ERRORS
    machine_form = replies.MANAGED_INSTANCES

    def __init__(self, access: CloudAccess, provider_id: str) -> None:
        options: dict[str, Any] = {"client_options": {"api_endpoint": access.endpoint}}
        if not access.is_encrypted:
            options["credentials"] = AnonymousCredentials()
        self._groups = compute_v1.InstanceGroupManagersClient(**options)
        self._instances = compute_v1.InstancesClient(**options)
        self._some_node = _PLACE.search(provider_id)

    def _place(self, url: str, kind: str) -> dict[str, str]:
        found = _PLACE.search(url)
        # Anyone who can write an Event can name a group, so refuse one outside the project of the cluster's
        # Nodes.
        if not found or (self._some_node and self._some_node[1] != found[1]):
            raise NotReadError("unplaced")
        return {"project": found[1], "zone": found[2], kind: found[3]}

    def history(self, group: str, since: datetime, until: datetime) -> Call:
        return Call(
            "compute.instanceGroupManagers.list", self._pages(self._groups.list_errors, group, "items")
        )

    def machines_of(self, group: str) -> Call:
        pages = self._pages(self._groups.list_managed_instances, group, "managedInstances")
        return Call("compute.instanceGroupManagers.get", pages)

    def _pages(self, request: Any, group: str, key: str) -> Callable[[str | None], Page]:
        def fetch(token: str | None) -> Page:
            place = self._place(group, "instance_group_manager")
            page = next(request(place | ({"page_token": token} if token else {}), **_ONCE).pages)
            return Page(objects(json.loads(type(page).to_json(page)), key), page.next_page_token or None)

        return fetch

    def machine(self, provider_id: str) -> None:
        return None

    def identify(self, element: Json) -> Machine:
        return Machine(text(element, "instance"))

    def boot_log(self, machine: Machine) -> Call:
        def fetch(_: str | None) -> Page:
            request = self._place(machine.id, "instance") | {"start": -_LOG_BYTES}
            return Page([{"log": self._instances.get_serial_port_output(request, **_ONCE).contents}])

        return Call("compute.instances.getSerialPortOutput", fetch)

    def probes(self) -> list[Probe]:
        if not self._some_node:
            raise NotReadError("unplaced")
        name, now = f"gce://{self._some_node[1]}/{self._some_node[2]}/{NO_SUCH_NAME}", datetime.now(UTC)
        calls = (self.history(name, now, now), self.machines_of(name), self.boot_log(Machine(name)))
        return [Probe(call) for call in calls]

    def trouble_of(self, error: Exception) -> Trouble:
        if not isinstance(error, GoogleAPICallError):
            return "no_credentials" if isinstance(error, GoogleAuthError) else "failed"
        # Compute Engine throttles with a 403.
        is_throttled = any("ratelimit" in text(each, "reason").lower() for each in error.errors)
        return "throttled" if is_throttled else trouble_of_status(error.code)
