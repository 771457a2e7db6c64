"""What holds a job in its queue, where the queue does not say."""

import pytest

from tests.rules.support import CATALOGUE, names
from whypending.analytics.diagnose import admissions
from whypending.analytics.diagnose.admissions import Standing
from whypending.analytics.diagnose.rules import first_answer

# A question mark says that the class is inferred.
CASES = [
    (
        Standing(lacks_object=True, missing_priority_class="high"),
        "queue_misconfigured?",
        "priority_class_is_missing",
    ),
    (Standing(lacks_object=True, pod_group="trio"), "gang_incomplete?", "group_lacks_pods"),
    (Standing(lacks_object=True, strict="team"), "unknown?", "queue_took_no_notice"),
    (
        Standing(False, stopped="ClusterQueue team", inactive="is stopped"),
        "queue_blocked",
        "queue_is_stopped",
    ),
    (Standing(False, inactive="no such flavor"), "queue_misconfigured", "queue_is_inactive"),
    (Standing(strict="team"), "queue_blocked?", "behind_the_head"),
    (Standing(False, strict="team"), None, None),
    (Standing(missing_priority_class="high", pod_group="trio"), None, None),
]


@pytest.mark.parametrize(("standing", "expected", "rule"), CASES)
def test_the_state_of_its_queues_explains_it(standing, expected, rule):
    cause, name = first_answer(admissions.RULES, standing, CATALOGUE)
    assert (cause and cause.failure_class + "?" * cause.inferred, name) == (expected, rule)


def test_every_rule_has_a_case():
    assert {rule for *_, rule in CASES} - {None} == names(admissions.RULES)
