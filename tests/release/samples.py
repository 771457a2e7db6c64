"""The records from which a store format's fixtures are made."""

import re
import typing
from datetime import UTC, datetime, timedelta

import msgspec

from tests.engine.stores import simulated
from tests.recorded.truths import TRUTHS, path_of
from whypending.ingest.readers import Tally, read_inputs
from whypending.model.kinds import BY_NAME
from whypending.model.records import BOOT_LOG, CLOUD, KIND_OF, EventRecord, Fact, ObjectRecord, Rejected
from whypending.simulate import CoverageGap, Episode, Fleet
from whypending.simulate.presets import UNREPAIRED

_FLEET = Fleet(
    seed=1,
    duration=timedelta(hours=6),
    pods_per_hour=1,
    fault_rate=8,
    episodes=(
        Episode("never_joined_silently", "eks-inference", timedelta(hours=5), UNREPAIRED, pods=1),
        Episode("waiting_for_quota", "gke-research"),
        Episode("device_claim_refused", "gke-research"),
        Episode("pool_cordoned", "aks-ray"),
    ),
    gaps=(CoverageGap("aks-ray", timedelta(hours=1), timedelta(minutes=30)),),
)
_RECORDINGS = ("karpenter-cloud-quota-4m", "kueue-pods-ready-backoff", "ca-autoscaler-dead")
_VALUES = {str: "text", int: 7, float: 0.5, datetime: datetime(2026, 11, 17, 9, tzinfo=UTC)}


def fleet_records():
    records = list(simulated(_FLEET)[0])
    records.append(_boot_log(records))
    for name in _RECORDINGS:
        records += recorded(name)
    # These give each column of the fact tables a value, and each watched kind a row.
    records += map(filled, typing.get_args(Fact))
    kinds = sorted(BY_NAME.keys() - KIND_OF.values())
    records += (filled(ObjectRecord, kind=kind, uid=kind) for kind in kinds)
    return [*records, Rejected(cluster="aks-ray", source="watch", position="Pod", error="not JSON")]


def recorded(name):
    now = datetime.fromisoformat(TRUTHS[name]["now"])
    chunks = read_inputs([str(path_of(name))], cluster=name, now=now, tally=Tally())
    return [record for chunk in chunks for record in chunk]


def _boot_log(records):
    """Why the last machine that the autoscaler asked EKS for did not join."""
    events = (each for each in records if isinstance(each, EventRecord) and each.cluster == "eks-inference")
    *_, trigger = (event for event in events if event.reason == "TriggeredScaleUp")
    times = dict.fromkeys(("first_seen", "last_seen", "seen_at"), trigger.last_seen + timedelta(minutes=2))
    return EventRecord(
        cluster=trigger.cluster,
        uid="~Cloud/1",
        kind=CLOUD,
        name="i-0123456789abcdef0",
        node_group=re.search(r"\{(\S+)", trigger.message)[1],
        reason=BOOT_LOG,
        warning=True,
        message="Kernel panic - not syncing: VFS: Unable to mount root fs",
        **times,
    )


def filled(record_type, **given):
    """A record in which no field has its default, since the encoder would leave that field out."""
    fields = msgspec.structs.fields(record_type)
    return record_type(**{field.name: _value(field.type, field.default) for field in fields} | given)


def _value(annotation, default):
    while inner := typing.get_args(annotation):
        annotation = inner[0]
    return not default if annotation is bool else _VALUES[annotation]
