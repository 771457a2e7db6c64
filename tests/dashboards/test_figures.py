"""Headline numbers against the simulator's truth, and against the views that the report reads."""

import math
from collections import Counter
from datetime import timedelta

import pytest
from pytest import approx

from tests.fleets import DEMO_END

START = DEMO_END - timedelta(days=14)
WHOLE = timedelta(weeks=9)
NOT_FAULTS = ("waiting_for_node", "queue_quota_wait")


def percentile(waits, fraction):
    return sorted(wait.wait_seconds for wait in waits)[math.ceil(fraction * len(waits)) - 1]


@pytest.fixture
def waits(demo_truth):
    return [wait for wait in demo_truth.waits if wait.started_at >= START]


def test_what_waits_now(demo, demo_truth):
    pending = [wait for wait in demo_truth.waits if wait.outcome == "pending"]
    queued = [job for job in demo_truth.jobs if not (job.admitted_at or job.deleted_at)]
    wanted = Counter({"queue_quota_wait": sum(job.gpus for job in queued)})
    for wait in pending:
        wanted[wait.root_cause] += wait.gpus
    problems = demo.panel("Problems now").dicts()
    assert {row["cause"]: row["GPUs"] for row in problems} == wanted
    assert demo.panel("GPUs waited for").value == wanted.total() > 0
    assert sum(row["pods"] for row in demo.panel("Work that waits").dicts()) == len(pending)
    for title, state in {"Broken": "broken", "Waiting": "waiting", "For owners": "owner"}.items():
        assert demo.panel(title).value == sum(row["state"] == state for row in problems) > 0
    still_open = {row["cause"] for row in demo.panel("Incidents").dicts() if not row["ended"]}
    assert still_open >= set(wanted) - set(NOT_FAULTS)


def test_percentiles_count_the_pods_that_still_wait(demo, waits):
    assert demo.panel("Waits").value == len(waits)
    for name, fraction in {"p50": 0.5, "p95": 0.95, "p99": 0.99}.items():
        assert demo.panel(name).rows == [("at least", percentile(waits, fraction))]
    for row in demo.panel("Each $by, over the whole range").dicts():
        own = [wait for wait in waits if wait.provider == row["name"]]
        assert (row["waits"], row["p95"], row["p99"]) == (
            len(own),
            percentile(own, 0.95),
            percentile(own, 0.99),
        )


@pytest.mark.parametrize(("name", "fraction"), [("p50", 0.5), ("p95", 0.95), ("p99", 0.99)])
def test_a_wait_belongs_to_the_day_on_which_it_began(demo, waits, name, fraction):
    days = demo.panel("$percentile by $by, in minutes", percentile=name).series("eks")
    assert len(days) == 14
    for end, minutes in days.items():
        begun = [
            it for it in waits if it.provider == "eks" and end - timedelta(days=1) <= it.started_at < end
        ]
        assert minutes == (approx(max(percentile(begun, fraction), 1) / 60) if begun else None)


@pytest.mark.parametrize("by", ["cluster", "pool", "chip", "queue"])
def test_each_way_to_split_the_waits_counts_them_all(demo, waits, by):
    rows = demo.panel("Each $by, over the whole range", by=by).dicts()
    assert (sum(row["waits"] for row in rows), len(rows) > 2) == (len(waits), True)


@pytest.mark.parametrize(
    ("choices", "keeps"),
    [
        ({"provider": ["gke", "aks"]}, lambda wait: wait.provider in ("gke", "aks")),
        ({"cluster": ["cw-training"]}, lambda wait: wait.cluster == "cw-training"),
        ({"team": ["llm"]}, lambda wait: wait.team == "llm"),
        ({"gpu_only": "yes"}, lambda wait: wait.gpus > 0),
    ],
)
def test_variables_narrow_the_figures(demo, waits, choices, keeps):
    assert 0 < demo.panel("Waits", **choices).value == sum(map(keeps, waits)) < len(waits)


def test_each_outage_costs_what_it_truly_did(demo, demo_truth):
    shown = {row["class"]: float(row["GPU-hours"]) for row in demo.panel("Every class", span=WHOLE).dicts()}
    assert not set(shown) & {None, *NOT_FAULTS}
    for cause in ("cloud_stockout", "node_never_joined", "cloud_quota_exceeded", "gpu_device_plugin_missing"):
        seconds = sum(pod.gpus * pod.seconds_by_cause.get(cause, 0) for pod in demo_truth.pods.values())
        assert shown[cause] == approx(seconds / 3600, rel=0.05)


def test_gpu_hours_agree_with_the_hourly_view_even_if_the_range_cuts_an_outage(demo):
    # The stockout of 5.3 days ago lasts four hours.
    span = timedelta(hours=125)
    hourly = demo.query(f"""
        SELECT sum(gpu_hours) FROM gpu_hours_by_hour
        WHERE hour >= '{DEMO_END - span}' AND failure_class NOT IN {NOT_FAULTS}
    """).value
    assert demo.panel("GPU-hours lost", span=span).value == round(hourly, 1)
    assert demo.panel("GPU-hours lost", span=span + timedelta(hours=1)).value > hourly + 10
    for group in ("class", "provider", "owner"):
        assert demo.panel(f"GPU-hours lost, by {group}", span=span).total() == approx(hourly)


def test_panels_that_go_round_a_slow_view_agree_with_it(demo):
    span = timedelta(days=30)
    [hours] = demo.query(f"""
        SELECT round(sum(idle_gpu_hours)), round(sum(unusable_gpu_hours))
        FROM gpu_capacity_by_hour WHERE hour >= '{DEMO_END - span}'
    """).rows
    assert hours == tuple(demo.panel(f"{state} GPU-hours", span=span).value for state in ("Idle", "Unusable"))
    assert min(hours) > 0

    hours = demo.query("""
        SELECT work.day_of(hour), sum(seconds) / 3600 FROM work.hourly_segments
        WHERE phase = 'provisioning' GROUP BY 1
    """)
    midnight = DEMO_END.replace(hour=0) + timedelta(days=1)
    shown = demo.panel("Hours waited, by phase", end=midnight, span=WHOLE + timedelta(days=1)).series(
        "provisioning"
    )
    assert {day: value for day, value in shown.items() if value} == approx(dict(hours.rows), abs=1e-3)


def test_scale_ups(demo, demo_truth):
    attempts = [each for each in demo_truth.scale_ups if each.triggered_at >= START]
    lost = [each for each in attempts if each.failure_class == "node_never_joined"]
    stockouts = sum(each.failure_class == "cloud_stockout" for each in attempts)
    assert demo.panel("Scale-ups").value == demo.panel("Scale-ups, by outcome").total() == len(attempts)
    assert (
        demo.panel("Stockouts").value
        == demo.panel("Stockouts, by zone and machine type").total()
        == stockouts
    )
    assert demo.panel("Never joined").value == sum(each.requested_nodes for each in lost) > 0
    assert sum(row["attempts"] for row in demo.panel("Why nodes never joined").dicts()) == len(lost)

    ready_at = {node.uid: node.ready_at for node in demo_truth.nodes if node.ready_at}
    times = [
        ready_at[uid] - each.triggered_at for each in attempts for uid in each.node_uids if uid in ready_at
    ]
    mean = sum(times, timedelta()).total_seconds() / len(times)
    assert demo.panel("Trigger to Ready").value == approx(mean, rel=0.05)


def test_a_node_image_whose_nodes_fail_stands_out(demo, demo_truth):
    rows = demo.panel("Is one node image or driver worse?", span=WHOLE).dicts()
    assert sum(row["nodes"] for row in rows) == len(demo_truth.nodes)
    faulty = demo.query("""
        SELECT node_image, count(*) FROM nodes
        WHERE node_uid IN (SELECT uid FROM failures WHERE kind = 'Node' AND category = 'node') GROUP BY 1
    """)
    shown = Counter()
    for row in rows:
        shown[row["image"]] += round(row["faulty"] * row["nodes"])
    assert +shown == dict(faulty.rows)
    assert rows[0]["faulty"] == max(row["faulty"] for row in rows)


def test_a_pod_and_its_workload_show_the_cause_the_chain_and_the_fix(demo, demo_truth):
    pod = next(
        pod
        for pod in demo_truth.pods.values()
        if (pod.outcome, pod.root_cause) == ("pending", "node_never_joined")
    )
    for name in (pod.name, f" {pod.workload} "):
        [finding], [fix] = (demo.panel(title, name=name).dicts() for title in ("Cause", "What to do"))
        assert (finding["cause"], finding["state"]) == ("node_never_joined", "open")
        assert "bootstrap log" in fix["advice"]
        assert fix["command"].startswith(f"whypending explain --all {pod.namespace}/{pod.workload}")
        steps = [(row["kind"], row["step"]) for row in demo.panel("Chain", name=name).dicts()]
        assert steps[0] == ("Pod", "Created")
        assert steps.count(("Scale-up", "Failed")) == 3
        assert sum(demo.panel("Timeline, in minutes", name=name).rows[-1][1:]) == approx(
            pod.wait_seconds / 60
        )
        assert pod.name in [row["pod"] for row in demo.panel("Pods", name=name).dicts()]
    assert demo.panel("Pods", name=pod.workload, cluster=["aks-ray"]).rows == []
