"""One name for a chip, whatever a cloud calls it, and for the work that waits for it."""

import duckdb
import msgspec
import polars as pl
import pytest

from testbed.tables import rows
from tests.engine.stores import loaded
from tests.figures.records import node, pod, running, turned_away, watched
from tests.report.worked_fleet import P5, eks_node
from whypending.analytics.cluster import machines
from whypending.analytics.providers import machine_gpu_model
from whypending.model.providers import PROVIDERS
from whypending.sql.store import schema

# The labels of GKE, Karpenter on AWS and Azure, CoreWeave and GPU feature discovery.
LABELS = {
    "H100": "nvidia-h100-80gb nvidia-h100-mega-80gb nvidia-h100 h100 H100 H100_NVLINK_80GB H100_PCIE "
    "NVIDIA-H100-80GB-HBM3 NVIDIA-H100-NVL NVIDIA-H100-PCIe h100|nvidia-h100-80gb",
    "H200": "nvidia-h200-141gb h200 H200_NVLINK_141GB NVIDIA-H200",
    "GH200": "GH200 NVIDIA-GH200-480GB",
    "B200": "nvidia-b200 b200 B200_NVLINK_180GB",
    "GB200": "nvidia-gb200 GB200_NVL72 NVIDIA-GB200",
    "A100": "nvidia-tesla-a100 nvidia-a100-80gb a100 A100_NVLINK A100_PCIE_80GB NVIDIA-A100-SXM4-40GB "
    "A100-SXM4-40GB-MIG-1g.5gb NVIDIA-A100-80GB-PCIe-SHARED",
    "A10": "A10 NVIDIA-A10-24Q",
    "A10G": "a10g nvidia-a10g NVIDIA-A10G",
    "L4": "nvidia-l4 nvidia-l4-vws l4 NVIDIA-L4",
    "L40": "L40 NVIDIA-L40",
    "L40S": "l40s L40S NVIDIA-L40S",
    "T4": "nvidia-tesla-t4 t4 Tesla-T4 nvidia-tesla-t4-vws",
    "V100": "nvidia-tesla-v100 v100 Tesla_V100_NVLINK Tesla-V100-SXM2-16GB",
    "RTX-PRO-6000": "nvidia-rtx-pro-6000 rtx-pro-server-6000 NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition",
    "RTX-A6000": "RTX_A6000 NVIDIA-RTX-A6000",
}
MACHINES = {
    "H100": "a3-highgpu-8g a3-megagpu-8g Standard_ND96isr_H100_v5 p5.48xlarge gd-8xh100ib-i128",
    "H200": "a3-ultragpu-8g Standard_ND96isr_H200_v5 p5en.48xlarge gd-8xh200ib-i128",
    "B200": "a4-highgpu-8g p6-b200.48xlarge b200-8x",
    "GB200": "a4x-highgpu-4g Standard_ND128isr_NDR_GB200_v6 p6e-gb200.36xlarge gb200-4x",
    "A100": "a2-ultragpu-8g Standard_ND96asr_v4 p4de.24xlarge gd-8xa100-i128",
    "RTX-PRO-6000": "g4-standard-48 g7e.2xlarge rtxp6000-8x",
}


@pytest.fixture(scope="module")
def family():
    connection = duckdb.connect()
    schema.install_for_findings(connection)
    return lambda model: connection.execute("SELECT work.gpu_family($1::VARCHAR)", [model]).fetchone()[0]


def test_every_label_of_a_chip_has_one_family(family):
    wanted = {label: name for name, labels in LABELS.items() for label in labels.split()}
    assert {label: family(label) for label in wanted} == wanted


def test_every_machine_type_of_a_chip_has_that_family(family):
    wanted = {name: model for cloud in PROVIDERS.values() for name, (model, _) in cloud.gpu_machines.items()}
    wanted |= {machine: name for name, names in MACHINES.items() for machine in names.split()}
    models = pl.select(machine_gpu_model(pl.lit(pl.Series(list(wanted))))).to_series().to_list()
    assert [machines.gpu_model(f"node.kubernetes.io/instance-type={name}", None) for name in wanted] == models
    families = {model: family(model) for model in set(models)}
    assert [families[model] for model in models] == list(wanted.values())


def test_an_unknown_chip_keeps_its_name_and_a_choice_of_chips_has_none(family):
    unknown = ["tpu-v5p-slice", "acme-x9000", "nvidia-h1000", "Gaudi3"]
    assert list(map(family, unknown)) == unknown
    assert (family("a100|h100"), family(None)) == (None, None)


def test_waiting_work_has_the_family_of_what_it_could_use():
    def waiting(name, cluster="east", **fields):
        return turned_away(pod(cluster, name, 5, 8, **fields))

    bare = msgspec.structs.replace(node("bare", "n", ""), labels="nvidia.com/gpu.product=NVIDIA-L40S")
    either = waiting("either", affinity="cloud.google.com/gke-accelerator In nvidia-h100-80gb|nvidia-l4")
    records = [
        *(record for cluster in ("east", "west", "bare") for record in watched(cluster, 60)),
        *(eks_node("e1", "p5", "p5.48xlarge", 8), eks_node("e2", "p4", "p4d.24xlarge", 8)),
        *(node("west", "w1", "big"), bare),
        waiting("by-label", selector="karpenter.k8s.aws/instance-gpu-name=l4"),
        waiting("by-machine", selector="node.kubernetes.io/instance-type=g5.48xlarge"),
        waiting("by-machine-family", affinity="karpenter.k8s.aws/instance-family In p5e|p5en"),
        waiting("by-pool", selector=P5),
        waiting("mistyped-pool", selector=f"{P5}x"),
        waiting("two-chips"),
        waiting("only-pool", "west"),
        waiting("only-nodes", "bare"),
        *(either, running(either, 10, "e1")),
    ]
    with loaded(records) as analyzer:
        found = dict(rows(analyzer, "SELECT pod, gpu_family FROM time_to_schedule"))
        of_segments = "SELECT DISTINCT pod, s.gpu_family FROM wait_segments s JOIN pod_waits USING (pod_uid)"
        assert dict(rows(analyzer, of_segments)) == found
    assert found == {
        "by-label": "L4",
        "by-machine": "A10G",
        "by-machine-family": "H200",
        "by-pool": "H100",
        "mistyped-pool": None,
        "two-chips": None,
        "only-pool": "H100",
        "only-nodes": "L40S",
        "either": "H100",
    }


def test_the_demos_work_has_the_family_of_its_machines(demo):
    true = {
        each.name: machines.gpu_model(f"node.kubernetes.io/instance-type={each.instance_type}", None)
        for each in demo.truth.nodes
    }
    waits = demo.rows("SELECT pod_uid, gpu_family FROM time_to_schedule WHERE gpus > 0")
    placed = [(row.gpu_family, true[on]) for row in waits if (on := demo.truth.pods[row.pod_uid].node)]
    assert {found for found, _ in placed} == {"A100", "H100", "GH200", "A10G", "L4", "T4"}
    assert all(found == wanted for found, wanted in placed)
    [row] = demo.rows(
        "SELECT sum(gpu_hours) FILTER (gpu_family IS NULL) / sum(gpu_hours) AS share FROM wait_segments"
    )
    assert row.share < 0.02
