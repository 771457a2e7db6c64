"""Real autoscalers and a real Kueue, read from a file and followed live."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import count

import pytest

from tests.dashboards.support import assert_the_fleet_dashboard_agrees
from tests.explain.support import bundled, read_back
from tests.recorded.truths import TRUTHS, path_of
from tests.replay import inputs
from tests.replay.batches import side_by_side
from whypending.answering import Source
from whypending.explain import Query, explain
from whypending.ingest.readers import Tally, read_inputs
from whypending.model.catalogue import load_catalogue
from whypending.model.records import Heartbeat
from whypending.model.settings import ClusterSettings, Settings
from whypending.sql.client.local import reader_on
from whypending.writer.analyzer import Analyzer

pytestmark = pytest.mark.xdist_group("recordings")

SETTINGS = Settings(
    db=":memory:",
    clusters={
        name: ClusterSettings(join_deadline_seconds=each.get("join_deadline_seconds"))
        for name, each in TRUTHS.items()
    },
)
BATCH = timedelta(seconds=20)
# The recordings share their batches, so the longest would decide how many there are.
MOST_BATCHES = 16
LEDGER = """
    SELECT node_group, outcome, requested_nodes, joined_nodes, ready_nodes, list_sort(coalesce(nodes, []))
    FROM work.scale_ups WHERE cluster = $1
"""


def now_of(name):
    return datetime.fromisoformat(TRUTHS[name]["now"])


def as_watched(name):
    """What a watcher would send until the recording's end, in batches."""
    watched, now = inputs.recorded(path_of(name)), now_of(name)
    # Some nodes are much older than the recording.
    since = min(fact.seen_at for fact in watched.facts)
    for length in (BATCH * times for times in count(1)):
        by_age = defaultdict(list)
        for fact in watched.facts:
            by_age[max((now - fact.seen_at) // length, 0)].append(fact)
        if len({*by_age, 0}) <= MOST_BATCHES:
            break
    for age in sorted({*by_age, 0}, reverse=True):
        stretch = {"started_at": since, "ended_at": (since := now - age * length)}
        yield [*by_age[age], *(Heartbeat(cluster=name, kind=kind, **stretch) for kind in watched.kinds)]


@pytest.fixture(scope="module", params=["file", "live"])
def store(request):
    with Analyzer.open(SETTINGS) as analyzer:
        if request.param == "file":
            files = (read_inputs([str(path_of(n))], cluster=n, now=now_of(n), tally=Tally()) for n in TRUTHS)
            analyzer.load([[record for chunks in files for chunk in chunks for record in chunk]])
        else:
            for batch in side_by_side([list(as_watched(name)) for name in TRUTHS]):
                analyzer.apply(batch)
        findings = defaultdict(list)
        for each in explain(reader_on(analyzer.connection), load_catalogue(), Query(include_ended=True)):
            findings[each.cluster].append(each)
        yield analyzer, findings


def about(subject, findings):
    own = [f for f in findings if subject in (f"{f.namespace}/{f.name}", f"{f.namespace}/{f.workload}")]
    return [each for each in own if each.state == "open"] or own


@pytest.mark.parametrize("name", TRUTHS)
def test_each_subject_has_its_true_cause(store, name):
    for subject, truth in TRUTHS[name]["subjects"].items():
        found = about(subject, store[1][name])
        if truth is None:
            assert found == [], subject
            continue
        right = [each for each in found if each.root_cause in (truth["cause"], *truth.get("also_right", ()))]
        # A job whose pods ran into different things may have a finding for each.
        assert len(right) * 2 >= len(found) > 0, (subject, [each.root_cause for each in found])
        assert {each.state for each in right} == {truth["state"]}, subject
        assert all(word in each.summary for each in right for word in truth.get("mentions", ())), subject


@pytest.mark.parametrize("name", [name for name, each in TRUTHS.items() if "ledger" in each])
def test_scale_ups_agree_with_the_clouds_ledger_node_for_node(store, name):
    found = store[0].connection.execute(LEDGER, [name]).fetchall()
    assert sorted(found) == sorted(tuple(each.values()) for each in TRUTHS[name]["ledger"])


def test_the_fleet_dashboard_sorts_what_is_open_as_status_does(store):
    reader = reader_on(store[0].connection)
    assert_the_fleet_dashboard_agrees(reader, Source(reader, Settings()).status(Query()))


def test_a_removed_machine_goes_to_the_group_that_timed_out_first(store):
    removed = "SELECT node_group, len(provider_ids) FROM scale_ups WHERE cluster = 'ca-default-eks'"
    assert sorted(machines for _, machines in store[0].connection.execute(removed).fetchall()) == [1, 1, 1, 4]


def test_an_inferred_cause_names_its_doubt_and_a_check(store):
    inferred = [each for own in store[1].values() for each in own if each.confidence == "inferred"]
    assert len(inferred) > 40
    assert [(each.cluster, each.name) for each in inferred if not (each.limits and each.checks)] == []


@pytest.mark.parametrize(
    ("name", "subject", "values"),
    [
        ("ca-max-nodes-total", "ml/typo", "(a10g or highmem)"),
        ("karpenter-incompatible", "incompatible/wrong-pool", "(general or gpu)"),
    ],
)
def test_a_mistyped_selector_is_offered_the_pools_at_zero(store, name, subject, values):
    (finding,) = about(subject, store[1][name])
    assert values in finding.fix


def test_a_masked_bundle_reads_back_to_its_cause(store):
    subjects = {
        "ca-max-nodes-total": "ml/typo",
        "ca-autoscaler-dead": "ml/infer",
        "kueue-pods-ready-backoff": "pods-ready/no-room",
        "kueue-strict-fifo": "strict-fifo/small",
        "kueue-plain-pods-gated": "plain-pods/waits",
    }
    originals = [about(subject, store[1][name])[0] for name, subject in subjects.items()]
    texts = [bundled(reader_on(store[0].connection), it, it.cluster, mask_names=True) for it in originals]
    for original, found in zip(originals, read_back(texts), strict=True):
        assert (original.kind, original.root_cause) in [(it.kind, it.root_cause) for it in found]


def test_a_pool_is_known_before_it_has_a_node(store):
    history = """
        SELECT DISTINCT ON (state, nodes, target)
               node_pool, autoscaler, state, nodes, target, max_size, instance_type
        FROM node_pools WHERE cluster = 'ca-never-registers' AND node_pool = $1 ORDER BY valid_from
    """
    failing, working = (store[0].connection.execute(history, [pool]).fetchall() for pool in ("a10g", "t4"))
    assert [row[2:5] for row in failing] == [
        ("open", 0, 0),
        ("open", 0, 2),
        ("backoff", 0, 2),
        ("backoff", 0, 0),
    ]
    assert working[-1] == ("t4", "cluster-autoscaler", "open", 1, 1, 4, "g4dn.xlarge")
