"""No legal value stops the pipeline or a reader. WHYPENDING_TEST_SEEDS=500 runs this for longer."""

import os

import pytest

from testbed.tables import PUBLIC, contents, rows
from tests.engine.stores import SETTINGS, loaded, pieces
from tests.engine.timelines import Timeline
from tests.resilience.extremes import odd_records
from whypending import explain
from whypending.model.catalogue import load_catalogue
from whypending.report import build_report, render
from whypending.sql.client import reader_on
from whypending.writer.analyzer import Analyzer

SEEDS = int(os.environ.get("WHYPENDING_TEST_SEEDS", "2"))
# Each of these has found a fault.
TELLING_SEEDS = {28, 78}
OF_THE_HEALTHY = [f"{table} WHERE cluster = 'healthy'" for table in PUBLIC]


@pytest.fixture(scope="module")
def healthy():
    timeline = Timeline("healthy", watched=True)
    timeline.running("served", timeline.gpu_node())
    timeline.trigger(timeline.pod())
    records = timeline.until(30).records
    with loaded(records) as alone:
        return records, contents(alone, OF_THE_HEALTHY)


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), *TELLING_SEEDS}))
def test_extreme_values_in_every_field_hold_up_no_other_cluster(seed, healthy):
    records, wanted = healthy
    with Analyzer.open(SETTINGS) as analyzer:
        if seed % 2:
            analyzer.load([odd_records(seed) + records])
        else:
            for batch in pieces(odd_records(seed) + records, 2):
                analyzer.apply(batch)
            analyzer.catch_up()
        assert contents(analyzer, OF_THE_HEALTHY) == wanted
        # Setting records aside is the last resort, and every fault that it hides is still one to mend.
        assert (
            rows(analyzer, "SELECT error, record FROM rejected_records WHERE error LIKE 'the analysis%'")
            == []
        )

        reader = reader_on(analyzer.connection)
        for (relation,) in reader.query("SHOW TABLES").rows:
            reader.query(f"FROM {relation}")
        findings = explain.explain(reader, load_catalogue(), explain.Query(include_ended=True))
        assert "healthy" in explain.render_text(findings)
        assert "healthy" in render(build_report(reader, SETTINGS, week="2026-W47"), "md")
        render(build_report(reader, SETTINGS, week="2026-W02"), "md")
