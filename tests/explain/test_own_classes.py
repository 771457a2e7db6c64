"""A user's class is explained and bundled like the built-in ones of its category."""

import json
from datetime import datetime

import pytest

from tests.explain.support import TRUTHS, analysed, read_case, renamed
from whypending import api
from whypending.bundle.bundling import bundle
from whypending.explain import Query, explain
from whypending.model.catalogue import load_catalogue
from whypending.model.catalogue.rules_file import apply_rules
from whypending.model.settings import AnalysisSettings, Settings
from whypending.sql.client import reader_on

CASES = {
    "autoscaling": "gke-sibling-with-no-trigger-of-its-own",
    "disruption": "gke-spot-reclaim",
    "placement": "gpu-no-toleration",
    "queueing": "kueue-jobset-with-no-pods",
}
RULES = """
[classes.own_{0}]
category = "{0}"
owner = "platform"
description = "Our own trouble"
patterns = [{{ message = "our own words" }}]
"""
CATALOGUE = apply_rules(load_catalogue(), "".join(map(RULES.format, CASES)), "rules.toml")


@pytest.fixture(scope="module")
def store():
    with analysed(renamed(read_case(name), category) for category, name in CASES.items()) as connection:
        yield connection


def answers(store, category):
    query = Query(TRUTHS[CASES[category]]["subject"], cluster=category, include_ended=True)
    [finding] = explain(reader_on(store), CATALOGUE, query)
    return finding, json.loads(bundle(reader_on(store), query, catalogue=CATALOGUE))


@pytest.mark.parametrize(
    ("category", "said"),
    [
        ("autoscaling", "The autoscaler asked"),
        ("disruption", "The machine: gke-research-a100-spot"),
        ("placement", "nodes are available"),
        ("queueing", "flavor a100"),
    ],
)
def test_it_gets_the_story_and_the_bundle_of_its_category(store, category, said):
    built_in, evidence = answers(store, category)
    store.execute("UPDATE hot.findings SET root_cause = 'own_' || cluster WHERE cluster = $1", [category])
    own, own_evidence = answers(store, category)
    assert own.summary.startswith("Our own trouble.")
    assert said in own.summary
    assert own.evidence == built_in.evidence
    assert own_evidence == evidence


def test_a_users_wording_of_a_failed_scale_up_is_told_and_bundled_from_end_to_end(tmp_path):
    truth, rules = TRUTHS[CASES["autoscaling"]], tmp_path / "rules.toml"
    rules.write_text(RULES.format("autoscaling").replace("our own words", "out of resources|RESOURCE_POOL"))
    settings = Settings(db=str(tmp_path / "store.duckdb"), analysis=AnalysisSettings(rules=str(rules)))
    api.import_files(
        [truth["path"]], cluster="c", now=datetime.fromisoformat(truth["now"]), settings=settings
    )
    query = Query(truth["subject"])
    [finding] = api.explain(query, settings=settings)
    assert finding.root_cause == "own_autoscaling"
    assert "The autoscaler asked" in finding.summary
    [read_back] = api.explain_text(api.bundle(query, settings=settings), query, settings=settings)
    assert read_back.summary == finding.summary
