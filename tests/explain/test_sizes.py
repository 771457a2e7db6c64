"""A pod that no node could hold is told apart from one that waits for room."""

from msgspec.structs import replace

from tests.explain.support import analyse, findings_in, read_case, renamed
from whypending.model.records import PodRecord


def test_a_pod_larger_than_any_node_is_told_the_largest_size():
    records = [
        replace(record, gpus=6) if isinstance(record, PodRecord) and record.node is None else record
        for record in renamed(read_case("gke-gpus-all-in-use"), "default")
    ]
    (finding,) = findings_in(analyse([records]))
    assert "more GPUs than any node" in finding.summary
    assert finding.fix.startswith("Ask for at most 4 nvidia.com/gpu in the pod template of Job eval")
