"""Minutes of data give minutes of GPU-hours, and no decision about them."""

import pytest

from tests.engine.stores import loaded
from tests.engine.timelines import Timeline
from whypending.model.settings import Settings
from whypending.report.building import build_report
from whypending.sql.client.local import reader_on


def test_only_watched_time_counts_and_it_is_too_short_for_a_decision():
    line, dump = Timeline("watched", watched=True), Timeline("dump")
    for each in (line, dump):
        each.gpu_node(gpus=60)
    line.until(7, since=4).until(12, since=8)
    settings = Settings(db=":memory:")
    reader = reader_on(loaded([*line.records, *dump.until(12).records], settings).connection)

    samples = reader.query("SELECT cluster, watched_seconds FROM gpu_capacity ORDER BY cluster, sampled_at")
    assert samples.rows == [("dump", 120), ("watched", 60), ("watched", 240), ("watched", 120)]
    assert reader.query("SELECT sum(idle_gpu_hours) FROM gpu_capacity_by_hour").rows == [(pytest.approx(9),)]
    report = build_report(reader, settings)
    assert (report.gpu_use.total.idle_gpu_hours, report.decisions) == (9, [])
