"""Replies of Compute Engine, as its REST API and `gcloud --format=json` spell them."""

import re
from collections.abc import Iterator

from whypending.ingest.cloud.replies.forms import Form, Json, log_statements, objects, text, time
from whypending.ingest.cloud.statements import Statement, cloud_error
from whypending.model.catalogue import Catalogue
from whypending.model.records import NOTHING_FOUND

_ERROR_CODE = re.compile(r"[A-Z]+(?:_[A-Z0-9]+)+")
_LAUNCH = re.compile(r"(?i)insert|create|resize|start")


def _named(collection: str, url: str) -> str | None:
    return url.partition(f"/{collection}/")[2].partition("/")[0] or None


def _is_group_error(value: Json) -> bool:
    if "instanceActionDetails" in value:
        return "error" in value
    # A program's log line can have these two keys too, so also require an error code in Compute Engine's
    # style.
    return value.keys() == {"error", "timestamp"} and bool(
        _ERROR_CODE.fullmatch(text(value, "error", "code"))
    )


def _read_group_error(error: Json, _: Catalogue) -> Iterator[Statement]:
    if text(error, "instanceActionDetails", "action") not in ("DELETING", "ABANDONING", "STOPPING"):
        yield cloud_error(
            text(error, "error", "code"),
            text(error, "error", "message"),
            machine=text(error, "instanceActionDetails", "instance") or None,
            at=time(error, "timestamp"),
        )


def _read_managed_instance(instance: Json, _: Catalogue) -> Iterator[Statement]:
    machine = text(instance, "instance") or text(instance, "name") or None
    for error in objects(instance, "lastAttempt", "errors", "errors"):
        yield cloud_error(text(error, "code"), text(error, "message"), machine=machine)


def _read_resize_request(request: Json, _: Catalogue) -> Iterator[Statement]:
    group = _named("instanceGroupManagers", text(request, "selfLink"))
    at, state = time(request, "creationTimestamp"), text(request, "state")
    if state == "ACCEPTED":
        # Ignore the last attempt's error: an accepted request keeps waiting until machines are available.
        yield Statement(NOTHING_FOUND, "The resize request is still in the cloud's queue.", None, group, at)
    elif state == "FAILED":
        final = objects(request, "status", "error", "errors")
        for error in final or objects(request, "status", "lastAttempt", "error", "errors"):
            yield cloud_error(text(error, "code"), text(error, "message"), group=group, at=at)


def _read_operation(operation: Json, _: Catalogue) -> Iterator[Statement]:
    target = text(operation, "targetLink")
    if _LAUNCH.search(text(operation, "operationType")):
        for error in objects(operation, "error", "errors"):
            yield cloud_error(
                text(error, "code"),
                text(error, "message"),
                machine=_named("instances", target),
                group=_named("instanceGroupManagers", target),
                at=time(operation, "insertTime"),
            )


def _is_serial_output(value: Json) -> bool:
    return value.get("kind") == "compute#serialPortOutput" or ("contents" in value and "next" in value)


def _read_serial_output(reply: Json, catalogue: Catalogue) -> list[Statement]:
    return log_statements(text(reply, "contents"), catalogue, _named("instances", text(reply, "selfLink")))


GROUP_ERRORS = Form(
    _is_group_error, _read_group_error, "The group's errors were read, and show no cause.", ("items",)
)
MANAGED_INSTANCES = Form(
    lambda value: "currentAction" in value and ("instance" in value or "name" in value),
    _read_managed_instance,
    "The group's instances were read, and show no cause.",
    ("managedInstances",),
    has_own_key=True,
)
SERIAL_OUTPUT = Form(_is_serial_output, _read_serial_output, "The boot log was read, and shows no cause.")
FORMS = (
    GROUP_ERRORS,
    MANAGED_INSTANCES,
    SERIAL_OUTPUT,
    Form(
        lambda value: "resizeBy" in value and "state" in value,
        _read_resize_request,
        "The resize requests were read, and show no cause.",
        ("items",),
    ),
    Form(
        lambda value: "operationType" in value and "targetLink" in value,
        _read_operation,
        "The operations were read, and show no cause.",
        ("items",),
    ),
)
