"""A verdict beside the nodes and pools of its moment."""

import pytest

from tests.rules.support import CATALOGUE, names
from whypending.analytics.cluster.counts import NodeCounts
from whypending.analytics.cluster.pool_fit import PoolFit
from whypending.analytics.diagnose import verdicts
from whypending.analytics.diagnose.verdicts import Verdict

GPU, CPU, TAINT, SELECTOR = (
    "insufficient_gpu",
    "insufficient_cpu",
    "untolerated_taint",
    "node_affinity_mismatch",
)
FITS, MAY_FIT = PoolFit("a100", fits=True, selected=True), PoolFit("a100", fits=None, selected=True)
UNKNOWN, OTHER = PoolFit("new", fits=None, selected=None), PoolFit("cpu", fits=False, selected=False)
TAINTED = PoolFit("spot", fits=False, selected=True, untolerated=("spot=true:NoSchedule",))
HARDWARE = "gpu_hardware_fault"
FULL = {"selected": 2, "eligible": 2, "ok": 2, "short": 2}


def said(*classes, gpus=4, known=True, total=10, said_unselected=0, said_short=0, **nodes):
    counts = NodeCounts(**{"on_record": 10} | nodes)
    pod = {"gpus": gpus, "wants_gpus": bool(gpus), "affinity_is_known": known}
    return Verdict(classes[0], classes, total, said_unselected, said_short, nodes=counts, **pod)


# Each has its class, whether that is confirmed, and its rule.
CASES = {
    "a cordoned control plane": (
        said("node_unavailable", SELECTOR, known=False, said_unselected=2, bystanders=1, eligible=2, ok=2),
        *(SELECTOR, False, "message_alone"),
    ),
    "no node": (said(TAINT, on_record=0, total=0, starting=1), TAINT, False, "message_alone"),
    "too few nodes": (said(TAINT, on_record=8, starting=1), TAINT, False, "message_alone"),
    "hidden affinity": (said(GPU, known=False, said_unselected=1, tainted=1), GPU, False, "message_alone"),
    "nine in ten": (said(TAINT, on_record=9, starting=1), "waiting_for_node", True, "node_is_starting"),
    "no affinity after all": (
        said(GPU, known=False, starting=1),
        "waiting_for_node",
        True,
        "node_is_starting",
    ),
    "no plugin": (said(GPU, no_gpus=1), "gpu_device_plugin_missing", True, "node_hides_its_gpus"),
    "no plugin needed": (said(CPU, gpus=0, no_gpus=1), CPU, True, "usable_nodes_are_full"),
    "never ready": (said(TAINT, never_ready=1), "node_never_ready", True, "node_never_got_ready"),
    "too large": (said(GPU, CPU, most_cpu=8, **FULL)._replace(cpu=9), CPU, True, "larger_than_every_node"),
    "too much disk": (
        said("insufficient_other", most_other=(("disk", 8),), **FULL)._replace(resources="disk=9"),
        *("insufficient_other", True, "larger_than_every_node"),
    ),
    "7 of 8": (said(GPU, degraded=1, **FULL), HARDWARE, True, "node_has_lost_a_gpu"),
    "7 of 8, in a part of the nodes": (
        said(GPU, on_record=2, said_short=2, degraded=1, **FULL),
        *(HARDWARE, False, "message_alone"),
    ),
    "taken away": (said(TAINT, tainted=1, taken_away=1), TAINT, True, "nodes_were_tainted_in_service"),
    "short of CPU": (said(GPU, CPU, roomy=1, **FULL), CPU, True, "gpus_are_free"),
    "freed since": (said(GPU, roomy=1, free_gpus=4, **FULL), GPU, False, "gpus_are_free"),
    "scattered": (said(GPU, free_gpus=4, **FULL), "gpu_fragmented", True, "gpus_are_scattered"),
    "full": (said(GPU, free_gpus=3, **FULL), GPU, True, "usable_nodes_are_full"),
    "unseen holders": (said(GPU, said_short=3, free_gpus=4, **FULL), GPU, True, "usable_nodes_are_full"),
    "GPUs not blamed": (said(CPU, free_gpus=4, **FULL), CPU, True, "usable_nodes_are_full"),
    "a bystander's taint": (said(TAINT, **FULL), TAINT, False, "usable_nodes_are_full"),
    "cordoned": (
        said(TAINT, eligible=1, tainted=1),
        "node_unavailable",
        True,
        "usable_nodes_are_out_of_service",
    ),
    "at zero": (said(TAINT, tainted=1, empty_pools=(OTHER, FITS)), "no_nodes", True, "pool_is_at_zero"),
    "tainted": (said(GPU, tainted=1, empty_pools=(MAY_FIT,)), TAINT, True, "suitable_nodes_are_tainted"),
    "CPU nodes only": (said(SELECTOR, selected=1), GPU, True, "selected_nodes_lack_the_gpus"),
    "named": (said(SELECTOR, empty_pools=(TAINTED, MAY_FIT)), "no_nodes", True, "selected_pool_is_at_zero"),
    "named and tainted": (said(SELECTOR, empty_pools=(TAINTED,)), TAINT, True, "selected_pool_is_at_zero"),
    "a typo": (said(TAINT, empty_pools=(OTHER, UNKNOWN)), SELECTOR, True, "nothing_is_selected"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_verdict_is_read_by_the_first_rule_that_applies(case):
    verdict, *expected = CASES[case]
    reading, rule = verdicts.read(verdict, CATALOGUE)
    assert [reading.failure_class, reading.confirmed, rule] == expected


def test_every_rule_has_a_case():
    assert {rule for *_, rule in CASES.values()} == names(verdicts.RULES)


@pytest.mark.parametrize(
    ("verdict", "doubt"),
    [
        (said(GPU, TAINT, on_record=0), "missing toleration"),
        (said(GPU, TAINT, **FULL), None),
        (said(GPU, on_record=0), None),
        (said("node_unavailable", SELECTOR, on_record=0), "not tested against the pod"),
        (said("node_unavailable", on_record=0), None),
        (said(SELECTOR, empty_pools=(OTHER, UNKNOWN)), "on record: new."),
        (said(SELECTOR, empty_pools=(OTHER,)), None),
        (said(SELECTOR, empty_pools=(TAINTED,)), "spot=true:NoSchedule"),
        (said(SELECTOR, empty_pools=(MAY_FIT,)), "Pool a100"),
    ],
)
def test_what_is_unknown_is_named(verdict, doubt):
    doubts = verdicts.read(verdict, CATALOGUE)[0].doubts
    assert doubt in doubts if doubt else doubts is None
