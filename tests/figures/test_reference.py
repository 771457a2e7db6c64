"""The public tables keep their columns and types, and their documentation."""

import runpy
from pathlib import Path

import pytest

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "generate_table_docs.py"))

# Users script against these.
PROMISED = {
    "pod_waits": """namespace pod pod_uid wait_id team workload_kind workload workload_uid queue scheduler
        priority priority_class image gpus gpu_resource requested_gpu_model node node_pool zone instance_type
        gpu_model spot created_at scheduled_at ready_at outcome schedule_seconds wait_seconds startup_seconds
        image_pull_seconds root_cause incident_id excluded_reason""",
    "time_to_schedule": """wait_id started_at wait_seconds outcome attempts root_cause team workload_kind
        workload workload_uid gpus gpu_resource requested_gpu_model node node_pool zone instance_type
        gpu_model spot""",
    "wait_segments": "pod_uid workload_uid phase started_at ended_at seconds gpus failure_class",
    "workload_waits": """namespace team workload_kind workload workload_uid attempt outcome queue
        cluster_queue flavor submitted_at quota_reserved_at admitted_at scheduled_at ready_at evicted_at
        eviction_reason gpus root_cause""",
    "scale_ups": """scale_up_id autoscaler node_group node_pool zone instance_type spot triggered_at ended_at
        requested_nodes joined_nodes ready_nodes outcome failure_class error_code message provider_ids""",
    "scale_up_pods": "scale_up_id pod_uid confidence",
    "nodes": """node node_uid provider_id node_pool zone instance_type gpu_model gpus spot node_image
        kubelet_version driver_version scale_up_id registered_at ready_at gpus_ready_at removed_at
        end_reason""",
    "gpu_capacity": """sampled_at node_pool gpu_model installed allocatable requested unavailable
        largest_free_on_node pending""",
    "failures": """kind namespace name uid node workload failure_class category owner first_seen last_seen
        ended_at message preempted_by incident_id""",
    "incidents": "incident_id root_cause subject started_at ended_at pods gpu_hours_waiting",
    "events": "kind namespace name reason message first_seen last_seen count",
    "autoscaler_status": """node_group observed_at health scale_up_status target ready long_unregistered
        error_code""",
    "coverage": "kind started_at ended_at",
    "rejected_records": "source position error",
    "failure_classes": "failure_class category owner description",
}
_WHOLE_NUMBERS = """priority gpus attempt attempts requested_nodes joined_nodes ready_nodes installed
    allocatable requested unavailable largest_free_on_node pending pods count target ready
    long_unregistered"""


def type_of(column):
    if column.endswith(("_at", "_seen")):
        return "TIMESTAMP WITH TIME ZONE"
    if column.endswith("seconds") or "gpu_hours" in column:
        return "DOUBLE"
    if column in _WHOLE_NUMBERS.split():
        return "BIGINT"
    return {"spot": "BOOLEAN", "provider_ids": "VARCHAR[]"}.get(column, "VARCHAR")


@pytest.mark.parametrize("table", PROMISED)
def test_a_table_has_its_promised_columns(demo, table):
    wanted = PROMISED[table].split()
    if table not in ("rejected_records", "failure_classes"):
        wanted += ["cluster", "provider"]
    types = {row.column_name: row.column_type for row in demo.rows(f"DESCRIBE {table}")}
    assert {column: types.get(column) for column in wanted} == {column: type_of(column) for column in wanted}


def test_every_public_relation_and_column_has_a_comment(demo):
    comments = demo.rows("""
        SELECT view_name AS name, comment FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal
        UNION ALL SELECT table_name, comment FROM duckdb_tables() WHERE schema_name = 'main'
        UNION ALL SELECT table_name || '.' || column_name, comment FROM duckdb_columns()
        WHERE schema_name = 'main' AND NOT internal
    """)
    assert {"pod_waits", "pod_waits.team"} <= {row.name for row in comments}
    assert [row.name for row in comments if not row.comment] == []


def test_the_table_reference_has_not_drifted(demo):
    page = GENERATOR["PAGE"].read_text(encoding="utf-8")
    assert page == GENERATOR["render"](demo.connection), "run scripts/generate_table_docs.py"
