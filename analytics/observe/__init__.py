"""What each subject's own facts say. Nothing here looks at another subject or at the clock."""

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.facts import in_version_order, with_spans, without_impossible_times
from whypending.analytics.frames import Tables
from whypending.analytics.observe import (
    admissions,
    events,
    groups,
    nodes,
    objects,
    pod_status,
    pods,
    signals,
    subjects,
)

OBSERVATION_TABLES = (
    *("subjects", "pod_lives", "signals", "nodes", "node_states"),
    *("object_states", "admissions", "events", "group_states", "unseen"),
)


def observe(facts: Tables, unseen: pl.DataFrame, config: AnalysisConfig) -> Tables:
    """Read all the facts of some subjects. `unseen` says which of them dropped out of sight, and when."""
    facts = {table: without_impossible_times(table, frame) for table, frame in facts.items()}
    tables: Tables = {"unseen": unseen}
    sightings: list[pl.DataFrame] = []
    recoveries: list[pl.DataFrame] = []

    def versions_of(table: str) -> pl.DataFrame:
        return with_spans(in_version_order(table, facts[table]), unseen)

    event_versions = in_version_order("event_facts", facts["event_facts"])
    if event_versions.height:
        tables["events"] = events.latest(event_versions)
        sightings.append(events.sightings(event_versions))
        recoveries.append(events.recoveries(event_versions))

    pod_versions = versions_of("pod_facts")
    if pod_versions.height:
        sightings.append(pod_status.sightings(pod_versions))
        recoveries.append(pod_status.recoveries(pod_versions))

    if facts["node_facts"].height:
        node_versions = versions_of("node_facts")
        tables["nodes"], tables["node_states"] = nodes.lives_and_states(node_versions, config)
        sightings += nodes.sightings(node_versions, tables["node_states"])
        recoveries.append(nodes.recoveries(node_versions))

    if facts["object_facts"].height:
        object_versions = versions_of("object_facts")
        conditions = objects.conditions(object_versions)
        tables["object_states"] = objects.states(object_versions)
        tables["admissions"] = admissions.attempts(object_versions, conditions)
        sightings += objects.sightings(conditions, tables["object_states"])
        recoveries.append(objects.recoveries(object_versions))

    if facts["group_facts"].height:
        tables["group_states"] = groups.states(facts["group_facts"])
        sightings.append(groups.sightings(facts["group_facts"]))

    found = signals.interpret(sightings, recoveries, config)
    if "nodes" in tables:
        tables["nodes"], found = nodes.explain_ends(tables["nodes"], found)
    tables["signals"] = found
    tables["pod_lives"] = pods.lives(pod_versions, event_versions, found)
    tables["subjects"] = subjects.summarise(tables)
    return tables
