"""A pool at zero is known by its last template, in whatever order and however long ago that was seen."""

import gzip

import msgspec
import pytest

from testbed.tables import rows
from tests.engine.stores import SETTINGS, loaded
from tests.engine.timelines import AKS_GROUP, Timeline, minute
from tests.release.formats import FOLDER
from whypending.model.records import KARPENTER_POOL, GroupRecord
from whypending.model.settings.analysis import RetentionSettings
from whypending.writer.analyzer import Analyzer

DAY = 24 * 60
POOL = "kubernetes.azure.com/agentpool=gpu"
FINDING = "SELECT root_cause, confidence, rule FROM findings WHERE name = 'pod'"
AT_ZERO = ("no_nodes", "inferred", "pool_is_at_zero")
MISMATCH = ("node_affinity_mismatch", "observed", "nothing_is_selected")


def past_node(timeline, name, at, **fields):
    node = timeline.gpu_node(name, at, labels=POOL, **fields)
    timeline.change(node, at + 30, deleted=True)


def cluster(name="test"):
    timeline = Timeline(name, watched=True)
    timeline.node(at=-10 * DAY)
    return timeline


def test_a_template_outlives_its_nodes_facts_and_a_rebuild():
    timeline = cluster()
    past_node(timeline, "first", -9 * DAY, taints="old=:NoSchedule")
    past_node(timeline, "last", -8 * DAY)
    with loaded(timeline.until(-5, since=-10 * DAY).take()) as analyzer:
        assert analyzer.prune(RetentionSettings(facts_days=1, history_days=2)) == 2
        assert rows(analyzer, "SELECT node FROM nodes") == [("system",)]
        timeline.pod()
        analyzer.apply(timeline.until(1, since=-5).take())
        assert rows(analyzer, FINDING) == [AT_ZERO]
        analyzer.start_rebuild()
        analyzer.catch_up()
        assert rows(analyzer, FINDING) == [AT_ZERO]


@pytest.mark.parametrize("late", ["older", "newer"])
def test_the_latest_node_by_the_clusters_time_gives_the_template(late):
    timeline = cluster()
    timeline.pod()
    nodes = {"older": (-3 * DAY, ""), "newer": (-2 * DAY, "sku=gpu:NoSchedule")}
    with Analyzer.open(SETTINGS) as analyzer:
        for name in sorted(nodes, key=lambda name: name == late):
            past_node(timeline, name, nodes[name][0], taints=nodes[name][1])
            analyzer.apply(timeline.until(5, since=-10 * DAY).take())
            analyzer.catch_up()
        assert rows(analyzer, FINDING) == [("untolerated_taint", "inferred", "selected_pool_is_at_zero")]


@pytest.mark.parametrize(("deleted", "expected"), [(False, AT_ZERO), (True, MISMATCH)])
def test_a_declaration_holds_until_it_is_deleted(deleted, expected):
    timeline = cluster()
    pool = timeline.object(KARPENTER_POOL, "gpu", -DAY, selector="tier=gpu", taints="", requirements="")
    timeline.change(pool, -60, deleted=deleted)
    timeline.pod(gpus=0)
    with loaded(timeline.until(15).records) as analyzer:
        assert rows(analyzer, FINDING) == [expected]


def test_a_group_that_only_the_status_names_blames_nothing():
    cases = {
        "selected": (POOL, 0, ("no_nodes", "inferred", "selected_pool_is_at_zero")),
        "misspelt": (f"{POOL}s", 0, MISMATCH),
        "unknown-label": ("tier=gpu", 0, ("node_affinity_mismatch", "inferred", "nothing_is_selected")),
        "with-nodes": ("tier=gpu", 2, ("node_affinity_mismatch", "inferred", "nothing_is_selected")),
    }
    records = []
    for name, (selector, ready, _) in cases.items():
        timeline = cluster(name)
        timeline.pod(selector=selector)
        status = GroupRecord(cluster=name, uid="~group", name=AKS_GROUP, observed_at=minute(-30), ready=ready)
        records += [*timeline.until(15).records, status]
    with loaded(records) as analyzer:
        for name, (*_, expected) in cases.items():
            assert rows(analyzer, f"{FINDING} AND cluster = $1", name) == [expected], name


def test_the_migration_seeds_the_templates_that_a_rebuild_gives(tmp_path):
    path = tmp_path / "store.duckdb"
    path.write_bytes(gzip.decompress((FOLDER / "v1-pruned" / "store.duckdb.gz").read_bytes()))
    of_nodes = "FROM work.pool_templates WHERE source = 'node' ORDER BY ALL"
    with Analyzer.open(msgspec.structs.replace(SETTINGS, db=str(path))) as analyzer:
        seeded = rows(analyzer, of_nodes)
        analyzer.start_rebuild()
        analyzer.catch_up()
        assert rows(analyzer, of_nodes) == seeded
        pools = (
            "SELECT DISTINCT cluster, node_pool FROM work.nodes WHERE node_pool <> '' AND usable_at < now()"
        )
        assert set(rows(analyzer, pools)) <= set(
            rows(analyzer, "SELECT cluster, pool FROM hot.pool_templates")
        )
    assert seeded
