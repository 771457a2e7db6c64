"""Replies of Auto Scaling, EC2, EKS and CloudTrail. boto3 and the `aws` command use the same keys."""

import re
from collections.abc import Iterator

from whypending.ingest.cloud.replies.forms import (
    Form,
    Json,
    inner_json,
    log_statements,
    objects,
    text,
    time,
)
from whypending.ingest.cloud.statements import Statement, cloud_error
from whypending.ingest.json_paths import field
from whypending.model.catalogue import Catalogue
from whypending.model.machines import EC2_INSTANCE

GROUP_TAG = "aws:autoscaling:groupName"

# Someone terminated the machine, or the cloud reclaimed it. Neither is a reason why it failed to start.
_ORDINARY_END = re.compile(r"Client\.(?:User|Instance)Initiated|Server\.(?:SpotInstance|ScheduledStop)")


def _read_activity(activity: Json, _: Catalogue) -> Iterator[Statement]:
    description = text(activity, "Description")
    message = text(activity, "StatusMessage") or description.partition("Status Reason: ")[2]
    has_failed = text(activity, "StatusCode") in ("Failed", "Cancelled")
    if has_failed and not description.startswith("Terminating") and not _ORDINARY_END.search(message):
        machine = re.search(EC2_INSTANCE, description)
        yield cloud_error(
            None,
            message or description,
            machine=machine[0] if machine else None,
            group=text(activity, "AutoScalingGroupName") or None,
            at=time(activity, "StartTime"),
        )


def _is_instance(value: Json) -> bool:
    if "Instances" in value:
        return "ReservationId" in value or any(map(_has_state, objects(value, "Instances")))
    return _has_state(value)


def _has_state(value: Json) -> bool:
    return "InstanceId" in value and ("State" in value or "StateReason" in value)


def _read_instances(value: Json, _: Catalogue) -> Iterator[Statement]:
    for instance in objects(value, "Instances") or [value]:
        code = text(instance, "StateReason", "Code")
        if code.startswith(("Client.", "Server.")) and not _ORDINARY_END.match(code):
            tags = {text(tag, "Key"): text(tag, "Value") for tag in objects(instance, "Tags")}
            yield cloud_error(
                code,
                text(instance, "StateReason", "Message"),
                machine=text(instance, "InstanceId") or None,
                group=tags.get(GROUP_TAG) or None,
                at=time(instance, "LaunchTime"),
            )


def _is_console_output(value: Json) -> bool:
    keys = {"InstanceId", "Output", "Timestamp", "ResponseMetadata"}
    return "InstanceId" in value and len(value) > 1 and value.keys() <= keys


def _read_console_output(reply: Json, catalogue: Catalogue) -> list[Statement]:
    # The reply has no launch time, so use the time of the last output.
    machine, at = text(reply, "InstanceId") or None, time(reply, "Timestamp")
    return log_statements(text(reply, "Output"), catalogue, machine, at)


def _is_node_group(value: Json) -> bool:
    if "nodegroup" in value:
        return isinstance(field(value, "nodegroup", "health"), dict) or bool(
            text(value, "nodegroup", "nodegroupName")
        )
    return ("nodegroupName" in value and "health" in value) or ("resourceIds" in value and "code" in value)


def _read_node_group(value: Json, _: Catalogue) -> Iterator[Statement]:
    pool = field(value, "nodegroup") or value
    groups = [text(group, "name") for group in objects(pool, "resources", "autoScalingGroups")]
    group = next(filter(None, groups), text(pool, "nodegroupName")) or None
    for issue in [value] if "resourceIds" in value else objects(pool, "health", "issues"):
        machine = re.search(EC2_INSTANCE, str(issue.get("resourceIds")))
        yield cloud_error(
            text(issue, "code"), text(issue, "message"), machine=machine[0] if machine else None, group=group
        )


def _is_trail_event(value: Json) -> bool:
    return "CloudTrailEvent" in value or (
        "eventName" in value and text(value, "eventSource").endswith(".amazonaws.com")
    )


def _read_trail_event(value: Json, _: Catalogue) -> Iterator[Statement]:
    event = inner_json(value, "CloudTrailEvent") or value
    if text(event, "eventName") not in ("RunInstances", "CreateFleet"):
        return
    # CreateFleet returns 200 and lists every offering that failed. Ignore those if another one gave an
    # instance.
    fleet = field(event, "responseElements", "CreateFleetResponse")
    refusals = [] if field(fleet, "fleetInstanceSet") else objects(fleet, "errorSet", "item")
    tags = {
        text(tag, "key"): text(tag, "value")
        for tagged in objects(event, "requestParameters", "tagSpecificationSet", "items")
        for tag in objects(tagged, "tags")
    }
    for error in (event, *refusals):
        if (code := text(error, "errorCode")) and "DryRunOperation" not in code:
            group, at = tags.get(GROUP_TAG) or None, time(event, "eventTime")
            yield cloud_error(code, text(error, "errorMessage"), group=group, at=at)


ACTIVITIES = Form(
    lambda value: "StatusCode" in value and ("ActivityId" in value or "AutoScalingGroupName" in value),
    _read_activity,
    "The group's scaling activities were read, and show no cause.",
    ("Activities",),
    has_own_key=True,
)
INSTANCES = Form(
    _is_instance,
    _read_instances,
    "The instances' states were read, and show no cause.",
    ("Reservations",),
    has_own_key=True,
)
CONSOLE_OUTPUT = Form(_is_console_output, _read_console_output, "The boot log was read, and shows no cause.")
FORMS = (
    ACTIVITIES,
    INSTANCES,
    CONSOLE_OUTPUT,
    Form(_is_node_group, _read_node_group, "The node group's health was read, and shows no cause."),
    Form(
        _is_trail_event,
        _read_trail_event,
        "CloudTrail's events were read, and show no cause.",
        ("Events", "Records"),
        has_own_key=True,
    ),
)
