"""An autoscaler, a queue or a class is added in one place, as CONTRIBUTING.md says. These are made up."""

import msgspec
import polars as pl
import pytest

from testbed.tables import rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, condition, minute
from whypending.analytics import autoscalers, queues
from whypending.analytics.autoscalers.adapter import Autoscaler
from whypending.analytics.autoscalers.cluster_autoscaler import group_requests
from whypending.analytics.queues.adapter import Queue

RULES = """
[classes.block_not_started]
category = "autoscaling"
owner = "provider"
description = "The capacity block has not begun"
patterns = [{ message = 'capacity block is not active' }]

[classes.licence_expired]
category = "node"
owner = "platform"
description = "The node's vGPU licence has run out"
patterns = [{ message = 'vgpu licence expired' }]

[classes.dataset_missing]
category = "startup"
owner = "workload"
description = "The dataset is not there"
patterns = [{ message = 'dataset is missing' }]
"""


def test_an_autoscaler(monkeypatch):
    group = pl.col("message").str.extract(r"Renting a machine in (\S+)")
    adapter = Autoscaler(
        name="landlord",
        role=pl.when(group.is_not_null()).then(pl.lit("trigger")),
        fields={"node_group": "rented/" + group},
        owns=lambda objects: pl.col("node_group").str.starts_with("rented/"),
        requests=group_requests,
    )
    monkeypatch.setattr(autoscalers, "AUTOSCALERS", [adapter, *autoscalers.AUTOSCALERS])
    timeline = Timeline(watched=True)
    timeline.node()
    timeline.event(timeline.pod(), 0.5, "Renting", "Renting a machine in h100")
    with loaded(timeline.until(20).records) as analyzer:
        assert rows(analyzer, "SELECT autoscaler, outcome FROM scale_ups") == [("landlord", "failed")]
        assert rows(analyzer, "SELECT root_cause, node_group FROM findings") == [
            ("node_never_joined", "rented/h100")
        ]


def test_a_queue(monkeypatch):
    granted = (pl.col("type") == "Granted") & (pl.col("status") == "True")
    adapter = Queue(
        name="tickets",
        kind="Ticket",
        step=pl.when(granted).then(pl.lit("admitted")),
        gate="example.com/ticket",
    )
    monkeypatch.setattr(queues, "QUEUES", [*queues.QUEUES, adapter])
    timeline = Timeline(watched=True)
    job = {"owner_kind": "Job", "owner_name": "train", "owner_uid": "uid-train"}
    ticket = timeline.object("Ticket", "t-1", namespace="ml", queue="research", pods=2, gpus=8, **job)
    timeline.change(ticket, 30, conditions=condition("Granted", "True", "Granted", 30))
    timeline.pod(verdict=None, gpus=0, gates="example.com/ticket")
    with loaded(timeline.until(60).records) as analyzer:
        assert rows(analyzer, "SELECT workload, queue, queue_seconds FROM workload_waits") == [
            ("train", "research", 1800)
        ]
        assert rows(analyzer, "SELECT sum(gpu_hours) FROM wait_segments") == [(4,)]
        assert rows(analyzer, "SELECT name, root_cause, state FROM findings ORDER BY 1") == [
            ("pod", "queue_quota_wait", "open"),
            ("train", "queue_quota_wait", "ended"),
        ]


@pytest.fixture(scope="module")
def own_classes(tmp_path_factory):
    (path := tmp_path_factory.mktemp("rules") / "rules.toml").write_text(RULES)
    timeline = Timeline(watched=True)
    node, unlicensed = timeline.node(), timeline.node("unlicensed")
    timeline.trigger(timeline.pod())
    why = "Failed adding 1 nodes to group workers due to Other; the capacity block is not active"
    timeline.event(None, 1, "ScaleUpFailed", why)
    timeline.event(unlicensed, 2, "Licence", "vGPU licence expired")
    timeline.change(unlicensed, 3, deleted=True)
    slow = timeline.bind(timeline.pod("slow", verdict=None, gpus=0), node, 0, ready=False, started_at=None)
    timeline.event(slow, 1, "Failed", "The dataset is missing")
    timeline.change(slow, 4, started_at=minute(4))
    analysis = msgspec.structs.replace(SETTINGS.analysis, rules=str(path))
    with loaded(timeline.until(20).records, msgspec.structs.replace(SETTINGS, analysis=analysis)) as analyzer:
        yield analyzer


def test_a_users_autoscaling_class_fails_the_scale_up_and_its_pod(own_classes):
    assert rows(own_classes, "SELECT failure_class FROM scale_ups") == [("block_not_started",)]
    found = rows(own_classes, "SELECT kind, confidence FROM findings WHERE root_cause = 'block_not_started'")
    assert found == [("Pod", "observed")]
    assert rows(own_classes, "SELECT subject FROM incidents WHERE root_cause = 'block_not_started'") == [
        ("workers",)
    ]


def test_a_users_node_class_can_be_why_a_node_went(own_classes):
    assert rows(own_classes, "SELECT end_reason FROM nodes WHERE node = 'unlicensed'") == [
        ("licence_expired",)
    ]


def test_a_users_startup_class_ends_when_the_container_starts(own_classes):
    found = rows(own_classes, "SELECT root_cause, ended_at FROM findings WHERE name = 'slow'")
    assert found == [("dataset_missing", minute(4))]
