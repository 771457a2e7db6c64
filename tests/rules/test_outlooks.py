"""What it means that an autoscaler has said nothing of a pod."""

import pytest

from tests.rules.support import CATALOGUE, names, option
from whypending.analytics.diagnose import outlooks
from whypending.analytics.diagnose.outlooks import Outage, Outlook
from whypending.analytics.diagnose.rules import first_answer

OPEN, FULL = option(fits=True), option(state="at_maximum", fits=True)
DEAD = Outage("It has stopped")

CASES = [
    (Outlook((FULL,), request="run"), "waiting_for_node", "request_is_pending"),
    (Outlook((FULL,), DEAD), "autoscaler_max_size", "no_pool_can_grow"),
    (Outlook((FULL, option(state="backoff", fits=True))), "scale_up_backoff", "no_pool_can_grow"),
    (Outlook((option(state="not_ready"),)), "scale_up_failed", "no_pool_can_grow"),
    (Outlook((OPEN,), DEAD, -11, -10), "expendable_priority", "priority_is_too_low"),
    (Outlook((FULL, OPEN), DEAD, -10, -10), "autoscaler_unavailable", "autoscaler_is_out"),
    (Outlook((OPEN,), priority=-11, is_overdue=True), "autoscaler_unavailable", "autoscaler_is_silent"),
    (Outlook((FULL, option())), "waiting_for_node", "autoscaler_has_yet_to_act"),
]


@pytest.mark.parametrize(("outlook", "failure_class", "rule"), CASES)
def test_silence_is_explained_and_never_for_certain(outlook, failure_class, rule):
    cause, name = first_answer(outlooks.RULES, outlook, CATALOGUE)
    assert (cause.failure_class, name, cause.inferred, bool(cause.doubts)) == (
        failure_class,
        rule,
        True,
        True,
    )


def test_every_rule_has_a_case():
    assert {rule for *_, rule in CASES} == names(outlooks.RULES)


@pytest.mark.parametrize("pools", [(), (option(state="at_maximum"),)])
def test_an_autoscaler_that_could_not_have_helped_is_not_blamed(pools):
    assert first_answer(outlooks.RULES, Outlook(pools, DEAD, -11, -10, True), CATALOGUE) == (None, None)
