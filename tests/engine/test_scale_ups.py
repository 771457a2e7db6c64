"""How the autoscalers' words become attempts to add nodes."""

from msgspec.structs import replace

from testbed.tables import rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import Timeline, condition
from whypending.model.records import KARPENTER_POOL

STOCKOUT = (
    "Node scale up in zones us-central1-a associated with this pod failed: GCE out of resources. "
    "Pod is at risk of not being scheduled."
)


def attempts(timeline, columns, settings=SETTINGS):
    with loaded(timeline.records, settings) as analyzer:
        return rows(analyzer, f"SELECT {columns} FROM scale_ups ORDER BY triggered_at")


def test_a_failure_belongs_to_the_trigger_before_it_and_not_to_the_fallback():
    timeline = Timeline()
    pod = timeline.pod(selector="cloud.google.com/gke-placement-group=tight")
    timeline.trigger(pod, 1, "spot")
    timeline.event(pod, 1.5, "FailedScaleUp", STOCKOUT)
    timeline.trigger(pod, 1.55, "standard")
    assert attempts(timeline.until(3), "node_group, failure_class, placement") == [
        ("spot", "cloud_stockout", "tight"),
        ("standard", None, "tight"),
    ]


def test_a_trigger_after_a_short_deadline_is_a_second_attempt():
    timeline = Timeline()
    pod = timeline.pod()
    timeline.trigger(pod, 1)
    timeline.trigger(pod, 2.5)
    impatient = replace(SETTINGS, analysis=replace(SETTINGS.analysis, join_deadline_seconds=60))
    assert attempts(timeline.until(3), "outcome", impatient) == [("failed",), ("in_progress",)]


def test_a_karpenter_pool_that_is_not_ready_is_a_fault_and_no_attempt():
    timeline = Timeline()
    unready = condition("NodeClassReady", "False", "NodeClassNotFound", 1, "NodeClass not found on cluster")
    timeline.object(KARPENTER_POOL, "gpu", conditions=unready)
    with loaded(timeline.until(3).records) as analyzer:
        assert rows(analyzer, "FROM scale_ups") == []
        assert rows(analyzer, "SELECT name, root_cause FROM findings") == [("gpu", "scale_up_failed")]


def test_a_pods_own_failure_stands_when_an_unlike_pod_triggers_another_group():
    timeline = Timeline(watched=True)
    timeline.node()
    pod = timeline.pod(selector="chip=tpu")
    timeline.trigger(pod, 0.2, "tpu")
    timeline.event(pod, 0.4, "FailedScaleUp", STOCKOUT)
    timeline.trigger(timeline.pod("other", 0.5, selector="size=large", gpus=0), 0.7, "large")
    with loaded(timeline.until(3).records) as analyzer:
        found = rows(analyzer, "SELECT root_cause, confidence FROM findings WHERE name = 'pod'")
    assert found == [("cloud_stockout", "observed")]
