"""An autoscaler's refusal beside its pools."""

import pytest

from tests.rules.support import CATALOGUE, names, option
from whypending.analytics.autoscalers import cluster_autoscaler, karpenter
from whypending.analytics.autoscalers.adapter import Refused
from whypending.analytics.diagnose import refusals
from whypending.analytics.diagnose.refusals import Refusal
from whypending.analytics.diagnose.rules import first_answer

GPU, TAINT, SELECTOR = "insufficient_gpu", "untolerated_taint", "node_affinity_mismatch"
BACKOFF, MAXIMUM, NO_GROUP = "scale_up_backoff", "autoscaler_max_size", "no_matching_node_group"
NAMED = {"selected": True, "is_chosen": True}
FITS = {"fits": True, "selected": True, "tolerated": True, "has_gpus": True, "is_gpu_pool": True}
OTHER = option("other", fits=False, selected=False)
NO_GPUS = option("cpu", fits=False, selected=True, tolerated=True, has_gpus=False, is_gpu_pool=False)
TAINTED = option(
    fits=False, selected=True, tolerated=False, untolerated=("sku=gpu:NoSchedule",), has_gpus=True
)
ONE_AT_MAXIMUM, FINDS_NO_TYPE = Refused(2, at_maximum=1), Refused(small_pools=frozenset({"gpu"}))


def refused(classes, *options, said=None, wants_gpus=True, has_tolerations=True):
    return Refusal(tuple(classes), said or Refused(len(options)), options, wants_gpus, has_tolerations)


# A question mark says that the class is inferred.
CASES = {
    "its_pool_cannot_grow": [
        (refused([SELECTOR, MAXIMUM], OTHER, option(state="at_maximum", **NAMED)), f"{MAXIMUM}?"),
        (refused([SELECTOR, BACKOFF], OTHER, option(state="backoff", **FITS)), f"{BACKOFF}?"),
        (refused([NO_GROUP], NO_GPUS, option(state="not_ready")), "scale_up_failed?"),
        (refused([NO_GROUP], option(state="at_maximum"), said=FINDS_NO_TYPE), f"{MAXIMUM}?"),
        (refused([MAXIMUM], option(**FITS), said=Refused(limited_pools=frozenset({"gpu"}))), MAXIMUM),
    ],
    "its_machine_would_pass_a_limit": [
        (refused([NO_GROUP], option(is_partly_used=True, **FITS), said=FINDS_NO_TYPE), f"{MAXIMUM}?")
    ],
    "cluster_is_at_its_limit": [
        (
            refused([TAINT, MAXIMUM], OTHER, option(**NAMED), said=Refused(2, has_cluster_limit=True)),
            f"{MAXIMUM}?",
        )
    ],
    "its_pool_is_too_small": [
        (
            refused(
                [SELECTOR, MAXIMUM], OTHER, option(state="at_maximum", fits=False, has_gpus=False, **NAMED)
            ),
            f"{NO_GROUP}?",
        ),
        (refused([GPU], NO_GPUS, option(fits=False, selected=True, has_room=False)), f"{NO_GROUP}?"),
    ],
    "its_pool_is_tainted": [
        (refused([NO_GROUP, TAINT], NO_GPUS, TAINTED), f"{TAINT}?"),
        (refused([SELECTOR, TAINT], OTHER, option(**NAMED), wants_gpus=False), f"{TAINT}?"),
    ],
    "gpu_pools_are_tainted": [
        (refused([GPU, TAINT], NO_GPUS, option(selected=True), said=Refused(2, too_small=1)), f"{TAINT}?"),
        (refused([SELECTOR, TAINT], OTHER, option(), has_tolerations=False), f"{TAINT}?"),
    ],
    "no_pool_is_selected": [
        (
            refused([SELECTOR, MAXIMUM], OTHER, OTHER._replace(state="at_maximum"), said=ONE_AT_MAXIMUM),
            SELECTOR,
        )
    ],
    None: [
        # Some group that is not on record may match.
        (refused([SELECTOR], OTHER, said=Refused(2)), None),
        (refused([SELECTOR, TAINT], OTHER, option()), None),
        # A group that has GPUs was too small.
        (
            refused(
                [GPU, TAINT],
                NO_GPUS,
                option(selected=True),
                option(selected=True),
                said=Refused(3, too_small=2),
            ),
            None,
        ),
        # A pod that needs no GPU is not sent to a GPU pool.
        (
            refused(
                [NO_GROUP, TAINT],
                TAINTED._replace(fit=TAINTED.fit._replace(has_room=True, is_gpu_pool=True)),
                wants_gpus=False,
            ),
            None,
        ),
        (refused([NO_GROUP, TAINT], option(**FITS), TAINTED, said=FINDS_NO_TYPE), None),
    ],
}


@pytest.mark.parametrize(("rule", "refusal", "expected"), [(r, *case) for r in CASES for case in CASES[r]])
def test_only_a_pool_that_the_pod_could_use_is_blamed(rule, refusal, expected):
    cause, name = first_answer(refusals.RULES, refusals.without_bystanders(refusal), CATALOGUE)
    assert (cause and cause.failure_class + "?" * cause.inferred, name) == (expected, rule)
    assert cause is None or cause.inferred == bool(cause.doubts)


def test_every_rule_has_a_case():
    assert set(CASES) - {None} == names(refusals.RULES)


@pytest.mark.parametrize(
    ("skipped", "counted", "kept"),
    [({"fits": False}, 1, False), ({"fits": None}, 1, True), ({"fits": False}, 2, True)],
)
def test_the_reason_of_a_skipped_pool_goes_if_the_pod_cannot_use_it(skipped, counted, kept):
    pools = (OTHER, option(state="at_maximum", **skipped))
    refusal = refused([GPU, MAXIMUM], *pools, said=Refused(2, at_maximum=counted))
    assert (MAXIMUM in refusals.without_bystanders(refusal).classes) == kept


def test_each_autoscaler_reads_its_own_refusals():
    counted = (
        "pod didn't trigger scale-up: 2 Insufficient cpu, 1 Insufficient memory, 3 in backoff after failed "
        "scale-up, 1 max node group size reached, 1 max cluster cpu, memory limit reached"
    )
    named = (
        "Failed to schedule pod, all available instance types exceed limits for nodepool (NodePool=a); "
        'incompatible with nodepool "b", no instance type satisfied resources; '
        "did not tolerate x:NoSchedule; "
        "no instance type has enough resources, requirements=karpenter.sh/nodepool In [c]"
    )
    readers = (cluster_autoscaler.ADAPTER.read_refusal, karpenter.ADAPTER.read_refusal)
    assert [read(counted) for read in readers] == [Refused(7, 3, 1, 2, has_cluster_limit=True), None]
    assert [read(named) for read in readers] == [None, Refused(limited_pools={"a"}, small_pools={"b", "c"})]
