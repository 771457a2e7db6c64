"""Verdicts, and the headline that tells them."""

import itertools

import pytest

from tests.report.worked import HOUR, NO_GPU, november, pod, report_of, store_of, watched
from whypending.model.settings.report import TargetSettings
from whypending.report.measuring.targets import attain

RANKS = ["missed", "undecided", "met"]


def judged(percent, met, missed, undecided=0):
    return attain("t", TargetSettings(percent=percent), met + missed + undecided, met, missed)


@pytest.mark.parametrize(
    ("percent", "met", "missed", "undecided", "status", "too_few"),
    [
        (99.9, 1998, 2, 0, "met", False),
        (99.9, 1997, 2, 0, "missed", False),
        (99.9, 1998, 2, 1, "undecided", False),
        (95, 0, 0, 3, "undecided", True),
        (95, 5, 0, 0, "undecided", True),
        (95, 2, 3, 0, "undecided", True),
        (95, 20, 0, 0, "met", False),
        (95, 18, 2, 0, "missed", False),
        # One slow pod would decide it.
        (99, 74, 1, 0, "undecided", True),
        (99, 73, 2, 0, "missed", False),
    ],
)
def test_a_target_is_judged_exactly_and_only_on_enough_waits(
    percent, met, missed, undecided, status, too_few
):
    result = judged(percent, met, missed, undecided)
    assert (result.status, result.too_few) == (status, too_few)


@pytest.mark.parametrize("percent", [75, 95, 97])
def test_no_added_or_spoilt_wait_improves_a_target(percent):
    def scores(*counts):
        result = judged(percent, *counts)
        return result.attainment or 0, -(result.error_budget_used or 0), RANKS.index(result.status)

    for met, missed, undecided in itertools.product(range(2, 40), range(4), range(4)):
        before = scores(met, missed, undecided)
        for kept, more_missed, more_undecided in ((0, 1, 0), (0, 0, 1), (-1, 1, 0), (-1, 0, 1)):
            after = scores(met + kept, missed + more_missed, undecided + more_undecided)
            assert all(new <= old for new, old in zip(after, before, strict=True))


def test_a_met_target_names_the_cluster_that_missed_it(no_chains):
    records = [*watched(november(16), november(23)), *watched(november(16), november(23), "small")]
    for number in range(80):
        records += pod(f"a{number}", "ads", 1, november(17), 1, "scheduled")
    for number in range(20):
        wait = (HOUR, "scheduled", NO_GPU) if number < 2 else (1, "scheduled")
        records += pod(f"b{number}", "speech", 1, november(17), *wait, cluster="small")
    report = report_of(store_of(records), "2026-W47")
    assert report.summary[0] == "GPU pods met their target overall, at 98.0%, but small missed it."
    assert [(each.part, each.name, each.attainment) for each in report.targets[0].missed_by] == [
        ("cluster", "small", 0.9),
        ("team", "speech", 0.9),
    ]


@pytest.mark.parametrize("name", ["it's", "${team}", "a,b", "a\n"])
def test_a_name_that_would_not_stay_text_is_refused(name):
    with pytest.raises(ValueError, match="team is one name"):
        TargetSettings(team=name)
