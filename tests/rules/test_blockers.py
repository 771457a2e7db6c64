"""What holds a pod before it is placed."""

import pytest

from tests.engine.timelines import minute
from tests.rules.support import CATALOGUE, clock, names, outlook, refusal, scale_up, verdict
from whypending.analytics.clock import Deadline
from whypending.analytics.config import NEVER
from whypending.analytics.diagnose import blockers

GPU, TAINT, SELECTOR = "insufficient_gpu", "untolerated_taint", "node_affinity_mismatch"
BACKOFF, MAXIMUM, NO_GROUP = "scale_up_backoff", "autoscaler_max_size", "no_matching_node_group"
STOCKOUT, MISSING, WAITING = "cloud_stockout", "node_never_joined", "waiting_for_node"
DELIVERED = scale_up(1, under_way=False, delivered_at=minute(5))
UNAVAILABLE, NOT_YET = "autoscaler_unavailable", "autoscaler_has_yet_to_act"
OUTAGE = outlook(2, UNAVAILABLE, is_outage=True)
NOT_ON_OFFER = "no instance type which had enough resources, had a required offering met the requirements"
DEADLOCK = verdict(0, "gang_incomplete", inferred=True)._replace(source="deadlock")

# By rule: the evidence, and the class that it ends in. A question mark says that this is inferred.
CASES = {
    "retry_of_a_failure": [([scale_up(1, STOCKOUT), scale_up(9)], STOCKOUT)],
    "fallback_is_blocked": [([scale_up(1, STOCKOUT, has_fallback=True), OUTAGE], f"{UNAVAILABLE}?")],
    "scale_up_has_failed": [
        ([scale_up(1, STOCKOUT), OUTAGE], STOCKOUT),
        ([scale_up(1, STOCKOUT, has_fallback=True), OUTAGE, outlook(7, None)], STOCKOUT),
        ([verdict(0, GPU), scale_up(1, STOCKOUT), verdict(5, SELECTOR)], STOCKOUT),
        ([scale_up(1, STOCKOUT), refusal(90, TAINT, BACKOFF)], STOCKOUT),
        ([scale_up(1, STOCKOUT), refusal(9, NO_GROUP)], STOCKOUT),
        ([scale_up(1, STOCKOUT), refusal(9, None, MAXIMUM)], STOCKOUT),
        ([scale_up(1, MISSING), refusal(90, None, MAXIMUM)], MISSING),
    ],
    "scale_up_is_under_way": [
        ([refusal(0, TAINT), scale_up(1)], WAITING),
        ([scale_up(1, STOCKOUT, node_group="spot"), scale_up(2, node_group="on-demand")], WAITING),
        ([scale_up(1, STOCKOUT), scale_up(9, under_way=False)], WAITING),
        ([scale_up(1), scale_up(16, "unknown", under_way=True, inferred=True)], "unknown?"),
        # A node that is starting is refused for its taints.
        ([verdict(0, GPU, nodes_total=3), scale_up(1), verdict(4, TAINT, nodes_total=4)], WAITING),
        (
            [verdict(0, GPU, nodes_total=3), scale_up(1), verdict(4, "topology_spread", nodes_total=3)],
            WAITING,
        ),
    ],
    "more_nodes_would_not_help": [
        ([verdict(0, "pvc_unbound"), refusal(1, None, MAXIMUM)], "pvc_unbound"),
    ],
    "gangs_are_deadlocked": [
        ([verdict(0, GPU), DEADLOCK, refusal(1, None, MAXIMUM)], "gang_incomplete?"),
        ([verdict(0, GPU), outlook(0, WAITING, NOT_YET), DEADLOCK], "gang_incomplete?"),
    ],
    "nodes_of_no_autoscaler_are_full": [
        ([verdict(0, GPU, confirmed=True), refusal(1, SELECTOR)._replace(confirmed=True)], GPU),
        ([verdict(0, GPU, confirmed=True), refusal(1, NO_GROUP)], f"{GPU}?"),
    ],
    "pools_explain_the_refusal": [
        ([verdict(0, TAINT, confirmed=True), refusal(1, MAXIMUM)._replace(confirmed=True)], MAXIMUM)
    ],
    "autoscaler_has_not_answered": [
        ([verdict(0, GPU), OUTAGE], f"{UNAVAILABLE}?"),
        ([verdict(0, GPU), DELIVERED, OUTAGE], f"{UNAVAILABLE}?"),
        ([verdict(0, GPU), outlook(0, WAITING, NOT_YET)], f"{GPU}?"),
    ],
    "toleration_is_missing": [
        ([verdict(0, TAINT, confirmed=True), refusal(1, SELECTOR)], TAINT),
        ([verdict(0, TAINT, confirmed=True), refusal(1, None, MAXIMUM)], f"{TAINT}?"),
    ],
    "own_group_was_skipped": [
        ([verdict(0, TAINT), refusal(1, None, MAXIMUM, BACKOFF)], f"{BACKOFF}?"),
        ([verdict(0, GPU), refusal(1, TAINT, MAXIMUM)], f"{MAXIMUM}?"),
        ([verdict(0, "no_nodes", node_pool="a100"), refusal(1, TAINT, MAXIMUM)], f"{MAXIMUM}?"),
        ([verdict(0, SELECTOR), refusal(1, GPU, BACKOFF)], f"{BACKOFF}?"),
        ([scale_up(1, STOCKOUT), refusal(90, None, MAXIMUM)], f"{MAXIMUM}?"),
    ],
    "every_group_is_too_small": [([verdict(0, GPU), refusal(1, GPU)], f"{NO_GROUP}?")],
    "scheduler_got_further": [([verdict(0, "topology_spread"), refusal(1, TAINT)], "topology_spread")],
    "autoscaler_refuses": [
        ([verdict(0, SELECTOR), refusal(1, TAINT)], TAINT),
        ([verdict(0, SELECTOR), refusal(1, SELECTOR, TAINT)], f"{SELECTOR}?"),
        ([verdict(0, "no_nodes"), refusal(1, TAINT, BACKOFF)], f"{TAINT}?"),
        ([verdict(0, "unknown"), refusal(1, TAINT)], TAINT),
        ([verdict(0, GPU), refusal(1, NO_GROUP, MAXIMUM)], NO_GROUP),
        ([scale_up(1, STOCKOUT), refusal(9, SELECTOR)], SELECTOR),
        ([scale_up(1), refusal(9, SELECTOR)], SELECTOR),
    ],
    "autoscaler_lacks_its_label": [
        ([verdict(0, GPU), refusal(1, SELECTOR)._replace(message="label does not have known values")], GPU),
    ],
    "machines_are_not_on_offer": [
        ([verdict(0, SELECTOR), refusal(1, NO_GROUP)._replace(message=NOT_ON_OFFER)], f"{STOCKOUT}?"),
    ],
    "scheduler_refuses": [
        ([verdict(0, GPU), verdict(5, "gang_incomplete")], GPU),
        ([verdict(0, GPU), verdict(6, "gang_incomplete")], "gang_incomplete"),
        ([verdict(0, GPU), DELIVERED], GPU),
        ([verdict(0, GPU), DEADLOCK, verdict(5, GPU)], GPU),
        ([verdict(0, "topology_spread"), OUTAGE], "topology_spread"),
        (
            [verdict(0, GPU, nodes_total=3), scale_up(1), verdict(4, "topology_spread", nodes_total=4)],
            "topology_spread",
        ),
    ],
}


def causes(evidence, now=200, nodes=None):
    return blockers.over_time(evidence, NEVER, clock(now, nodes), CATALOGUE)


@pytest.mark.parametrize(("rule", "evidence", "expected"), [(r, *case) for r in CASES for case in CASES[r]])
def test_the_furthest_link_that_failed_is_the_cause(rule, evidence, expected):
    _, cause = causes(evidence[::-1])[0][-1]
    assert (cause.failure_class + "?" * cause.inferred, cause.rule) == (expected, rule)


def test_every_rule_has_a_case():
    assert set(CASES) == names(blockers.RULES)


def test_a_verdict_keeps_the_name_of_the_rule_that_read_it():
    [(_, cause)], _ = causes([verdict(0, "gpu_fragmented", rule="gpus_are_scattered")])
    assert cause.rule == "gpus_are_scattered"


def test_an_untested_group_is_named_as_a_doubt():
    assert "did not test" in causes([refusal(1, TAINT, BACKOFF)])[0][-1][1].doubts


def test_the_verdicts_of_the_last_three_minutes_belong_to_the_scale_up():
    found, _ = causes(
        [verdict(0, TAINT), verdict(2, GPU), scale_up(4, STOCKOUT), scale_up(4, scale_up_id="b")]
    )
    assert [cause.failure_class for _, cause in found] == [TAINT, STOCKOUT, STOCKOUT, STOCKOUT]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (scale_up(8), [WAITING] * 2),
        (refusal(8, None, MAXIMUM), [MAXIMUM] * 2),
        (scale_up(12), [GPU, WAITING]),
    ],
)
def test_an_answer_within_ten_minutes_explains_the_time_before_it(answer, expected):
    found, _ = causes([verdict(0, GPU), outlook(0, WAITING, NOT_YET), answer])
    assert [cause.failure_class for _, cause in found] == expected


def test_a_pod_that_is_placed_before_any_answer_waited_for_room():
    evidence = [verdict(0, GPU), outlook(0, WAITING, NOT_YET)]
    [(_, meanwhile)], look_again = causes(evidence, now=1)
    [(_, afterwards)], _ = blockers.over_time(evidence, minute(2), clock(3), CATALOGUE)
    assert (meanwhile.failure_class, look_again) == (WAITING, [Deadline(minute(10))])
    assert (afterwards.failure_class, afterwards.inferred) == (GPU, False)


def test_a_node_that_came_and_went_to_others_stops_explaining_the_wait():
    def last(*evidence, now):
        found, look_again = causes([verdict(0, GPU), DELIVERED, *evidence], now)
        return found[-1][1].failure_class, look_again

    assert last(now=6) == (WAITING, [Deadline(minute(7))])
    assert last(now=7)[0] == last(verdict(5.5, GPU), now=6)[0] == GPU


def test_a_second_look_at_a_starting_node_waits_for_news_of_the_nodes():
    evidence = [verdict(0, WAITING), verdict(15, "node_never_ready", due=True)]
    found, look_again = causes(evidence, now=20, nodes=14)
    assert (len(found), look_again) == (1, [Deadline(minute(15), of_nodes=True)])
    assert causes(evidence, now=20, nodes=15)[0][-1][1].failure_class == "node_never_ready"
