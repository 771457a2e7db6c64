"""Replies of Azure's scale sets and activity log. REST nests under `properties`, and `az` does not."""

import re
from collections.abc import Iterator
from datetime import datetime

from whypending.ingest.cloud.replies.forms import Form, Json, inner_json, objects, text, time
from whypending.ingest.cloud.statements import Statement, cloud_error
from whypending.ingest.json_paths import field
from whypending.model.catalogue import Catalogue

_SCALE_SET = re.compile(r"(?i)/virtualMachineScaleSets/([^/]+)(/virtualMachines/\d+$)?")
_FAILED = re.compile(r"(?i)ProvisioningState/failed(?:/([a-z]\w*))?")
_STATES = ("ProvisioningState/", "PowerState/")
_REMOVAL = re.compile(r"(?i)delete|deallocate|poweroff")
_OPERATION_KEYS = {"status", "error", "id", "name", "startTime", "endTime"}
_DEEPEST_DETAILS = 8


def scale_set_of(resource_id: str) -> str | None:
    return match[1] if (match := _SCALE_SET.search(resource_id)) else None


def _is_machine(value: Json) -> bool:
    if "instanceId" in value and scale_set_of(text(value, "id")):
        return True
    if "statuses" in value:
        return any(text(status, "code").startswith(_STATES) for status in objects(value, "statuses"))
    if "code" in value:
        return text(value, "code").startswith(_STATES)
    view = value.get("instanceView") or field(value, "properties", "instanceView")
    return isinstance(view, dict) and "statuses" in view


def _read_machine(value: Json, _: Catalogue) -> Iterator[Statement]:
    """Takes a machine, its instance view, one extension's view or one status."""
    body = field(value, "properties") or value
    view = field(body, "instanceView") or value
    failures = list(_failed_statuses(view))
    # The machine's status usually repeats its extension's error. Read the extensions only if it does not.
    if not any("exit status" in text(status, "message") for _, status in failures):
        failures += [
            each for extension in objects(view, "extensions") for each in _failed_statuses(extension)
        ]
    for code, status in failures:
        yield cloud_error(
            code,
            text(status, "message") or text(status, "displayStatus") or text(status, "code"),
            machine=text(value, "id") or text(view, "computerName") or None,
            group=scale_set_of(text(value, "id")),
            at=time(body, "timeCreated") or time(status, "time"),
        )


def _failed_statuses(view: object) -> Iterator[tuple[str, Json]]:
    """Each failed status with its error code.

    An extension's code is only a number, so use its name instead.
    """
    for status in objects(view, "statuses") or objects(view):
        if failed := _FAILED.match(text(status, "code")):
            yield failed[1] or text(view, "name"), status


def _read_activity(entry: Json, _: Catalogue) -> Iterator[Statement]:
    if text(entry, "status", "value") == "Failed" and not _REMOVAL.search(
        text(entry, "operationName", "value")
    ):
        outcome = inner_json(entry, "properties", "statusMessage")
        error = field(outcome, "error") or outcome
        yield from _errors(error, text(entry, "resourceId"), time(entry, "eventTimestamp"))


def _is_failed_operation(value: Json) -> bool:
    return (
        value.get("status") == "Failed"
        and value.keys() <= _OPERATION_KEYS
        and bool(text(value, "error", "code"))
    )


def _errors(
    error: object, resource: str = "", at: datetime | None = None, target: str = "", depth: int = 0
) -> Iterator[Statement]:
    """The innermost errors, which name the cause. The outer ones say only that an operation failed."""
    target = text(error, "target") or target
    # A deployment passes its resource's error on as JSON in a message.
    details = objects(error, "details") or objects(inner_json(error, "message"), "error")
    if details and depth < _DEEPEST_DETAILS:
        for detail in details:
            yield from _errors(detail, resource, at, target, depth + 1)
        return
    found = _SCALE_SET.search(resource)
    machine = None
    if found and (found[2] or target.isdecimal()):
        machine = resource if found[2] else f"{found[1]}_{target}"
    yield cloud_error(
        text(error, "code"), text(error, "message"), machine=machine, group=scale_set_of(resource), at=at
    )


MACHINES = Form(
    _is_machine, _read_machine, "The machines' statuses were read, and show no cause.", ("value",)
)
ACTIVITY_LOG = Form(
    lambda value: "eventTimestamp" in value and ("resourceId" in value or "operationName" in value),
    _read_activity,
    "The activity log was read, and shows no cause. Its entries can be 20 minutes late.",
    ("value",),
)
FORMS = (
    MACHINES,
    ACTIVITY_LOG,
    Form(
        _is_failed_operation,
        lambda value, _: _errors(value.get("error"), at=time(value, "startTime")),
        "The operation's result was read, and shows no cause.",
    ),
)
