"""The interface of each cloud's client, and the ways in which a call can fail."""

import importlib
import logging
from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from whypending.ingest.cloud.replies.forms import Form, Json
from whypending.model.settings.clusters import CloudAccess

TIMEOUT_SECONDS = 10
# No group has this name, so asking for it tests a permission without reading anything.
NO_SUCH_NAME = "whypending-doctor-probe"

Trouble = Literal["no_extra", "no_credentials", "denied", "throttled", "gone", "unplaced", "budget", "failed"]

# The text for findings and the log. Never use an SDK's own message, which can contain a signed URL or a
# reply.
_REASONS: dict[Trouble, str] = {
    "no_extra": "the watcher lacks an extra. Install it: pip install 'whypending[{cloud}]'",
    "no_credentials": "the watcher has no credentials that the cloud accepts",
    "denied": "the watcher lacks the permission {permission}",
    "throttled": "the cloud asked for fewer calls at the time",
    "gone": "it was already gone from the cloud",
    "unplaced": "neither its name nor the cluster's Nodes say where in the cloud it is",
    "budget": "the watcher had made all the calls that it allows itself in an hour",
    "failed": "the cloud gave no usable answer",
}
# These loggers are silenced, since at lower levels they print whole replies, boot logs included.
_SDK_LOGGERS = ("botocore", "google.cloud.compute_v1", "google.auth", "azure")


class NotReadError(Exception):
    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


class Page(NamedTuple):
    elements: list[Json]
    next_token: str | None = None


class Call(NamedTuple):
    permission: str
    # Makes one request, for the page of this token.
    fetch: Callable[[str | None], Page]


class Probe(NamedTuple):
    """A harmless call that shows whether its permission is held."""

    call: Call
    # The call should return "not found", which the cloud says only after the permission check has passed.
    expects_gone: bool = True
    # What the permission is for, if only some clusters need it.
    needed_for: str | None = None


class Machine(NamedTuple):
    # In any form that `machine_name` accepts.
    id: str
    launched_at: datetime | None = None
    is_gone: bool = False


class Cloud(Protocol):
    history_form: Form
    machine_form: Form

    def history(self, group: str, since: datetime, until: datetime) -> Call: ...

    def machines_of(self, group: str) -> Call:
        """A call that returns one element for each machine of the group."""

    def machine(self, provider_id: str) -> Call | None:
        """Like `machines_of`, for one machine. `None` if this cloud offers only its boot log."""

    def identify(self, element: Json) -> Machine: ...

    def boot_log(self, machine: Machine) -> Call | None:
        """A call that returns one element, with the text under `log`.

        `None` if this cloud has no boot log.
        """

    def probes(self) -> list[Probe]: ...

    def trouble_of(self, error: Exception) -> Trouble: ...


def connect(access: CloudAccess, provider_id: str | None) -> Cloud:
    """Loads the SDK. `provider_id` is that of any of the cluster's machines. Raises `NotReadError`."""
    for name in _SDK_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        module = importlib.import_module(f"{__package__}.{access.cloud}")
    except ImportError:
        raise NotReadError("no_extra") from None
    try:
        cloud: Cloud = module.Client(access, provider_id or "")
    except NotReadError:
        raise
    except Exception:
        # Creating a client does little except look for credentials, so assume that those are the problem.
        raise NotReadError("no_credentials") from None
    return cloud


def fetch(cloud: Cloud, call: Call, token: str | None = None) -> Page:
    """Raises only `NotReadError`."""
    try:
        return call.fetch(token)
    except NotReadError:
        raise
    except Exception as error:
        logging.getLogger(__name__).debug("The call for %s raised %s", call.permission, type(error).__name__)
        raise NotReadError(cloud.trouble_of(error)) from None


def reason_for(trouble: Trouble, access: CloudAccess, permission: str = "") -> str:
    return _REASONS[trouble].format(cloud=access.cloud, permission=permission)


def trouble_of_status(status: object) -> Trouble:
    troubles: dict[object, Trouble] = {401: "no_credentials", 403: "denied", 404: "gone", 429: "throttled"}
    return troubles.get(status, "failed")
