"""The range of like requests' waits: the estimator, and which requests are alike."""

from tests.check.support import GPU, POOL, checked, fleet, pod, source_of
from tests.engine.timelines import NO_GPU
from whypending.present.survival import UsualWait, Wait, usual_wait


def started(*seconds):
    return [Wait(each, True) for each in seconds]


def test_with_nothing_censored_the_bounds_are_the_quantiles():
    assert usual_wait([started(*range(1, 101))]) == UsualWait(50, 90, 100, 0, 100)


def test_a_wait_that_was_given_up_counts_for_as_long_as_it_lasted():
    # 10 of 40 start, and 10 give up. Each start of the last 20 then stands for 1.5 requests.
    waits = [*started(*[1] * 10), *[Wait(2, False, True)] * 10, *started(*range(11, 31))]
    assert usual_wait([waits]) == UsualWait(17, 28, 40, 10, 30)


def test_no_bound_is_given_that_too_few_were_seen_to_reach():
    assert usual_wait([[*started(*[5] * 30), *[Wait(900, False)] * 10]]) == UsualWait(5, None, 40, 0, 900)


def test_only_waits_that_outlasted_this_one_count_and_the_circle_widens_to_find_them():
    narrow, wide = started(*range(1, 41)), started(*range(1, 101))
    assert usual_wait([narrow, wide]).waits == 40
    assert usual_wait([narrow, wide], age=20) == UsualWait(60, 92, 80, 0, 100)
    assert usual_wait([narrow, wide], age=80) is None


def with_history(requests, pods_in_each=1):
    """Request number N waited N + 1 seconds for a full T4 pool."""
    line = fleet()
    for number in range(requests):
        at = -500 + 5 * number
        for member in range(pods_in_each):
            waiting = line.pod(
                f"old-{number}-{member}",
                at,
                NO_GPU,
                selector=f"{POOL}=t4",
                tolerations=f"{GPU}:",
                owner_kind="Job",
                owner_name=f"old-{number}",
            )
            bound = line.bind(waiting, line.t1, at + (number + 1) / 60)
            line.change(bound, at + 2, phase="Succeeded", finished_at=bound.started_at)
    return source_of(line)


def test_a_wait_for_a_full_pool_gets_the_range_of_its_like():
    source = with_history(40)
    assert checked(source, pod(4)).usual_wait == UsualWait(20, 36, 40, 0, 40)
    assert checked(source, pod(1, "a100")).usual_wait is None, "another model"
    assert checked(source, pod(5)).usual_wait is None, "waiting cannot help"


def test_a_gang_counts_once():
    assert checked(with_history(10, pods_in_each=4), pod(4)).usual_wait is None
