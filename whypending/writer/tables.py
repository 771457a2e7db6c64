"""Which tables are replaced by subject and which by time, and which outlive their facts."""

from whypending.analytics.correlating import CONCLUSION_TABLES
from whypending.analytics.facts import FACT_TABLES
from whypending.analytics.observe import OBSERVATION_TABLES

BY_SUBJECT = (*FACT_TABLES, *OBSERVATION_TABLES, *CONCLUSION_TABLES)
BY_TIME = {"scale_ups": "triggered_at", "gpu_capacity": "sampled_at"}
# What the public tables are made of, events aside.
LASTING = (
    *("subjects", "nodes", "admissions", "group_states", "unseen"),
    *(table for table in CONCLUSION_TABLES if table != "claims"),
)
