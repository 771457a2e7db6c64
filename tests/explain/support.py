"""Records through the real engine and out as findings."""

import json
from datetime import datetime
from functools import cache
from pathlib import Path

import yaml
from msgspec.structs import replace

from whypending.bundle.bundling import bundle
from whypending.explain import Query, explain
from whypending.ingest.readers import UNNAMED_CLUSTER, read_text
from whypending.model.catalogue import load_catalogue
from whypending.model.settings import Settings
from whypending.simulate import STORIES, Simulation, story_fleet
from whypending.sql.client import reader_on
from whypending.writer.analyzer import analyze_in_memory

# Snapshots are a real scheduler's output on made-up nodes; chains are made-up timelines.
# Their answers are model-labelled.
CASES = Path(__file__).parent / "cases"
TRUTHS = {
    Path(truth["file"]).stem: {**truth, "path": CASES / folder / truth["file"]}
    for folder in ("snapshots", "chains")
    for truth in map(json.loads, (CASES / folder / "truth.jsonl").read_text().splitlines())
}


def read_case(name, cluster=None):
    truth = TRUTHS[name]
    return read_text(truth["path"].read_text(), cluster=cluster, now=datetime.fromisoformat(truth["now"]))


def renamed(chunks, cluster):
    """Clusters are independent, so one pass of the engine can serve many inputs."""
    return [replace(record, cluster=cluster) for chunk in chunks for record in chunk]


def analysed(chunks):
    return analyze_in_memory([record for chunk in chunks for record in chunk], Settings())


def analyse(chunks):
    return reader_on(analysed(chunks))


def findings_in(reader, unnamed_cluster=UNNAMED_CLUSTER, **filters):
    query = Query(**{"include_ended": True, **filters})
    return explain(reader, load_catalogue(), query, unnamed_cluster=unnamed_cluster)


def pasted(text):
    return findings_in(analyse(read_text(text)))


def each_pasted(texts):
    """The findings of each text, by that text. One analysis serves them all."""
    return dict(zip(texts, read_back(texts), strict=True))


@cache
def cases_reader():
    """Every case, each as a cluster of its own name."""
    return analyse(renamed(read_case(name), name) for name in TRUTHS)


@cache
def case_finding(name):
    (finding,) = findings_in(
        cases_reader(), target=TRUTHS[name]["subject"], cluster=name, unnamed_cluster=name
    )
    return finding


@cache
def stories_reader():
    """Every simulated fault, unrepaired, each in a cluster of its own name."""
    faults = [story for story in STORIES.values() if story.sort == "fault"]
    fleets = (
        story_fleet(story.name, story.providers[seed % len(story.providers)], seed=seed, unrepaired=True)
        for seed, story in enumerate(faults)
    )
    return analyse(
        renamed(Simulation(fleet).records(), story.name) for story, fleet in zip(faults, fleets, strict=True)
    )


@cache
def story_findings():
    return findings_in(stories_reader())


def bundled(reader, finding, cluster, mask_names):
    target = "/".join(filter(None, (finding.namespace, finding.name)))
    return bundle(reader, Query(target=target, cluster=cluster, include_ended=True), mask_names)


def read_back(texts):
    """The findings of each text, which is given a cluster of its own."""
    found = findings_in(analyse(renamed(read_text(text), str(n)) for n, text in enumerate(texts)))
    return [[finding for finding in found if finding.cluster == str(n)] for n in range(len(texts))]


def tolerations_in(finding):
    block = finding.fix.partition("\n")[2]
    return yaml.safe_load(block)["tolerations"] if block else []


def advice(finding):
    return "\n".join([finding.summary, *finding.checks, finding.fix])
