"""Which tables are replaced by subject and which by time, and which outlive their facts."""

from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.schemas import CONCLUSIONS, OBSERVATIONS

BY_SUBJECT = (*FACT_TABLES, *OBSERVATIONS, *CONCLUSIONS)
# The latest row of each of these keys stays where live batches look, however long ago its subject went.
KEPT_LATEST = {"pool_templates": "cluster, pool, source", "autoscaler_states": "cluster"}
BY_TIME = {"scale_ups": "triggered_at", "gpu_capacity": "sampled_at"}
# What the public tables are made of, events aside, and what is known of pools.
LASTING = (
    *("subjects", "nodes", "admissions", "group_states", "edits", "unseen", *KEPT_LATEST),
    *(table for table in CONCLUSIONS if table not in ("evidence", "wake_ups")),
)
