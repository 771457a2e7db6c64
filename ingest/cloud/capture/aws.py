"""Auto Scaling and EC2, through boto3."""

import re
from datetime import UTC, datetime
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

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
from whypending.ingest.cloud.replies import aws as replies
from whypending.ingest.cloud.replies.forms import Json, objects, text, time
from whypending.ingest.json_paths import field
from whypending.model.machines import machine_name
from whypending.model.settings.clusters import CloudAccess

_ACTIVITIES = "autoscaling:DescribeScalingActivities"
_INSTANCES = "ec2:DescribeInstances"
_CONSOLE = "ec2:GetConsoleOutput"
_REGION = re.compile(r"aws://[^/]*/([a-z]+(?:-[a-z]+)+-\d+)")
# Keyed by the prefixes of AWS error codes.
_TROUBLES: dict[tuple[str, ...], Trouble] = {
    ("Throttling", "RequestLimitExceeded"): "throttled",
    ("AccessDenied", "UnauthorizedOperation"): "denied",
    ("AuthFailure", "InvalidClientTokenId", "ExpiredToken", "RequestExpired", "Signature"): "no_credentials",
    # Auto Scaling returns ValidationError for a group that does not exist.
    ("InvalidInstanceID", "ValidationError"): "gone",
}
_NO_CREDENTIALS = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.CredentialRetrievalError,
    exceptions.TokenRetrievalError,
    exceptions.SSOError,
)


class Client:
    history_form = replies.ACTIVITIES
    machine_form = replies.INSTANCES

    def __init__(self, access: CloudAccess, provider_id: str) -> None:
        of_nodes = _REGION.match(provider_id)
        session = boto3.Session(region_name=access.region or (of_nodes[1] if of_nodes else None))
        if not session.region_name:
            raise NotReadError("unplaced")
        config = Config(
            connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries={"total_max_attempts": 1}
        )
        self._groups = session.client("autoscaling", endpoint_url=access.endpoint, config=config)
        self._ec2 = session.client("ec2", endpoint_url=access.endpoint, config=config)
        self._some_instance = machine_name(provider_id)

    def history(self, group: str, since: datetime, until: datetime) -> Call:
        def fetch(token: str | None) -> Page:
            reply = self._groups.describe_scaling_activities(AutoScalingGroupName=group, **_after(token))
            activities = objects(reply, "Activities")
            # Activities come newest first, so stop paging once they are older than `since`.
            is_past = activities and (time(activities[-1], "StartTime") or since) < since
            return Page(activities, None if is_past else reply.get("NextToken"))

        return Call(_ACTIVITIES, fetch)

    def machines_of(self, group: str) -> Call:
        # Escape the characters that are wildcards in a filter.
        return self._instances(f"tag:{replies.GROUP_TAG}", re.sub(r"([*?\\])", r"\\\1", group))

    def machine(self, provider_id: str) -> Call:
        return self._instances("instance-id", machine_name(provider_id))

    def _instances(self, name: str, value: str) -> Call:
        def fetch(token: str | None) -> Page:
            filters = [{"Name": name, "Values": [value]}]
            reply = self._ec2.describe_instances(Filters=filters, MaxResults=500, **_after(token))
            found = [each for group in objects(reply, "Reservations") for each in objects(group, "Instances")]
            return Page(found, reply.get("NextToken"))

        return Call(_INSTANCES, fetch)

    def identify(self, element: Json) -> Machine:
        is_gone = text(element, "State", "Name") == "terminated"
        return Machine(text(element, "InstanceId"), time(element, "LaunchTime"), is_gone)

    def boot_log(self, machine: Machine) -> Call:
        def fetch(token: str | None) -> Page:
            # `Latest` works only for a Nitro instance that still exists. Otherwise ask for the last saved
            # output.
            latest = {} if token or machine.is_gone else {"Latest": True}
            try:
                reply = self._ec2.get_console_output(InstanceId=machine_name(machine.id), **latest)
            except exceptions.ClientError as error:
                if latest and _code_of(error) == "UnsupportedOperation":
                    return Page([], "saved")
                raise
            return Page([{"log": reply.get("Output")}])

        return Call(_CONSOLE, fetch)

    def probes(self) -> list[Probe]:
        def dry_run(permission: str, request: Any, **arguments: str) -> Probe:
            def fetch(_: str | None) -> Page:
                try:
                    request(DryRun=True, **arguments)
                except exceptions.ClientError as error:
                    if _code_of(error) != "DryRunOperation":
                        raise
                return Page([])

            return Probe(Call(permission, fetch), expects_gone=False)

        now = datetime.now(UTC)
        instance = self._some_instance if self._some_instance.startswith("i-") else "i-00000000"
        return [
            Probe(self.history(NO_SUCH_NAME, now, now)),
            dry_run(_INSTANCES, self._ec2.describe_instances),
            dry_run(_CONSOLE, self._ec2.get_console_output, InstanceId=instance),
        ]

    def trouble_of(self, error: Exception) -> Trouble:
        if not isinstance(error, exceptions.ClientError):
            return "no_credentials" if isinstance(error, _NO_CREDENTIALS) else "failed"
        # boto3 assumes a role lazily, so a failure to do so surfaces in the first real call.
        if error.operation_name.startswith("AssumeRole"):
            return "no_credentials"
        by_code = (trouble for codes, trouble in _TROUBLES.items() if _code_of(error).startswith(codes))
        return next(by_code, trouble_of_status(field(error.response, "ResponseMetadata", "HTTPStatusCode")))


def _after(token: str | None) -> dict[str, str]:
    return {"NextToken": token} if token else {}


def _code_of(error: Any) -> str:
    return text(error.response, "Error", "Code")
