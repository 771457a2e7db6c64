"""A wrong or odd time neither moves a cluster's clock nor stops the reading. All data is made up."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.decoding.objects import at, event, pod, stamp
from tests.readers.helpers import VERDICT, lines, read
from whypending import api
from whypending.model.errors import InputError
from whypending.model.records import Listing
from whypending.model.settings import Settings

FUTURE = "2226-11-17T09:00:00Z"
AHEAD = event("late", firstTimestamp=FUTURE, lastTimestamp=FUTURE, metadata={"uid": "late"})


@pytest.mark.parametrize(
    "stray",
    [lines([AHEAD]), f"{FUTURE} {VERDICT}", json.dumps({"bundle": 1, "records": [], "now": FUTURE})],
    ids=["object", "text", "bundle"],
)
def test_a_time_in_the_future_is_named_and_does_not_become_now(stray):
    tally = read(lines([event()]) + stray, now=None).tally
    assert tally.now == at(5)
    assert FUTURE in tally.warnings[0]


def test_a_clock_that_is_minutes_ahead_is_believed():
    soon = datetime.now(UTC) + timedelta(minutes=30)
    assert read(lines([event(lastTimestamp=soon.isoformat())]), now=None).tally.now == soon


def test_input_that_is_wholly_in_the_future_is_imported_at_the_present():
    assert read(lines([AHEAD]), now=None).tally.now <= datetime.now(UTC)


def test_input_that_is_wholly_in_the_future_is_explained_by_its_own_clock():
    text = lines([pod(), event()]).replace("2026-", "2126-")
    (finding,) = api.explain_text(text, settings=Settings())
    assert (finding.root_cause, finding.wait_seconds) == ("insufficient_cpu", 300)


@pytest.mark.parametrize("year", ["0001", "1970", "2226"])
def test_times_that_cannot_be_true_give_no_all_clear(year, caplog):
    with pytest.raises(InputError, match="no time that can be true"):
        api.explain_text(lines([event()]).replace("2026-", f"{year}-"), settings=Settings())
    verdict = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": VERDICT}
    stuck = pod(status={"phase": "Pending", "conditions": [verdict]})
    (finding,) = api.explain_text(lines([stuck, event()]).replace("2026-", f"{year}-"), settings=Settings())
    assert finding.state == "open"
    assert "1 records were read and could not be used" in caplog.text


def test_a_mistyped_year_does_not_date_a_snapshot():
    def snapshot(*created):
        pods = [pod(f"p{n}", meta={"creationTimestamp": each}) for n, each in enumerate(created)]
        return json.dumps({"kind": "List", "items": pods})

    result = read(snapshot(stamp(0), FUTURE) + snapshot(stamp(0), stamp(1), stamp(9)), now=None)
    assert [part.listed_at for part in result.of(Listing)] == [at(0), at(9)]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_the_ends_of_time_are_read_and_set_no_clock(time):
    meta = {"creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": 30}
    result = read(lines([pod(meta=meta)]) + f"Warning  FailedScheduling  5m  scheduler  {VERDICT}", now=None)
    assert (result.tally.read, result.tally.rejected) == ({"Pod": 1, "Event": 1}, 0)
    assert datetime.now(UTC) - result.tally.now < timedelta(days=1)


def test_a_now_that_no_age_can_count_back_from_is_refused():
    with pytest.raises(InputError, match="year 1"):
        read(f"5m ago: {VERDICT}", now=datetime(1, 1, 1, tzinfo=UTC))


def test_a_full_width_digit_in_yaml_stays_text():
    (fact,) = read("kind: Pod\nmetadata:\n  name: x\n  labels:\n    rack: 1\uff13\n").facts
    assert fact.labels == "rack=1\uff13"
