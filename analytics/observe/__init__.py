"""What each subject's own facts say. Nothing here looks at another subject or at the clock."""

import polars as pl

from whypending.analytics.config import AnalysisConfig
from whypending.analytics.facts import in_version_order, with_spans, without_impossible_times
from whypending.analytics.frames import Tables, without
from whypending.analytics.observe import (
    admissions,
    cloud,
    devices,
    edits,
    events,
    groups,
    node_ends,
    nodes,
    objects,
    pauses,
    pod_status,
    pods,
    pools,
    signals,
    spans,
    stalls,
    subjects,
    unrecorded,
)
from whypending.analytics.observe.sightings import RECOVERIES
from whypending.analytics.schemas import EDITS, POOL_TEMPLATES, SIGNALS
from whypending.model.records import CLOUD

_OF_OBJECTS = ("pod_facts", "node_facts", "object_facts")


def observe(facts: Tables, unseen: pl.DataFrame, config: AnalysisConfig) -> Tables:
    """Build the observation tables from all the facts of some subjects.

    `unseen` lists those that disappeared.
    """
    facts = {
        table: without_impossible_times(table, frame) if frame.height else frame
        for table, frame in facts.items()
    }
    tables: Tables = {"unseen": unseen}
    sightings: list[pl.DataFrame] = []
    recoveries: list[pl.DataFrame] = []
    templates: list[pl.DataFrame] = []
    edited: list[pl.DataFrame] = []

    def versions_of(table: str) -> pl.DataFrame:
        return with_spans(in_version_order(table, facts[table]), unseen)

    event_versions, ends, statements = None, RECOVERIES.empty(), SIGNALS.empty()
    if facts["event_facts"].height:
        event_versions = in_version_order("event_facts", facts["event_facts"])
        tables["events"] = events.latest(event_versions)
        if (is_of_a_cloud := event_versions["kind"].eq_missing(CLOUD)).any():
            statements = cloud.signals(event_versions.filter(is_of_a_cloud), config.catalogue)
            event_versions = event_versions.filter(~is_of_a_cloud)
        event_versions = events.with_true_kinds(event_versions, facts["object_facts"])
        sightings += events.sightings(event_versions)
        sightings.append(unrecorded.unprovisioned(tables["events"]))
        recoveries.append(events.recoveries(event_versions))
        alone = without(pl.concat([facts[table]["subject"] for table in _OF_OBJECTS]), tables["events"])
        if alone.height:
            sightings.append(unrecorded.suspensions(alone))
            ends = unrecorded.ends(alone, unseen)
            recoveries.append(ends)

    pod_versions = versions_of("pod_facts")
    if pod_versions.height:
        sightings.append(pod_status.sightings(pod_versions))
        if any(map(len, sightings)):
            recoveries.append(pod_status.recoveries(pod_versions))

    object_versions = versions_of("object_facts") if facts["object_facts"].height else facts["object_facts"]
    if facts["node_facts"].height:
        node_versions = devices.with_slices(versions_of("node_facts"), object_versions)
        lives, tables["node_states"] = nodes.lives_and_states(node_versions, config)
        tables["nodes"] = devices.with_models(lives, object_versions)
        sightings += nodes.sightings(node_versions, tables["node_states"])
        recoveries.append(nodes.recoveries(node_versions))
        templates.append(pools.of_nodes(tables["nodes"], tables["node_states"]))
        edited.append(edits.of_nodes(node_versions, lives))

    if object_versions.height:
        object_versions = admissions.with_conditions(object_versions)
        paused = pauses.find(object_versions)
        conditions = spans.runs(spans.conditions(object_versions, pl.col("kind")))
        tables["object_states"] = objects.states(object_versions)
        tables["admissions"] = admissions.of_jobs(object_versions, conditions, paused, tables.get("events"))
        sightings += [spans.sightings(conditions), objects.empty_services(tables["object_states"])]
        sightings.append(pauses.sightings(paused))
        recoveries.append(objects.recoveries(object_versions))
        templates.append(pools.of_declarations(object_versions))
        edited.append(edits.of_objects(object_versions))

    if facts["group_facts"].height:
        tables["group_states"] = groups.states(facts["group_facts"])
        tables["autoscaler_states"] = groups.of_the_autoscaler(facts["group_facts"])
        sightings += groups.sightings(facts["group_facts"])
        templates.append(pools.of_status(tables["group_states"]))

    found = signals.interpret(sightings, recoveries, object_versions["subject"], config)
    if "nodes" in tables:
        tables["nodes"], found = node_ends.explain(tables["nodes"], found, config.catalogue)
    tables["pod_lives"] = lives = pods.lives(pod_versions, event_versions, found, ends)
    stalled = stalls.signals(lives, pod_versions, tables.get("events"))
    tables["signals"] = SIGNALS.stack([found, stalled, statements])
    tables["pool_templates"] = POOL_TEMPLATES.stack([*templates, pools.of_triggers(lives, found)])
    tables["edits"] = EDITS.stack(edited)
    tables["subjects"] = subjects.summarise(tables)
    return tables
