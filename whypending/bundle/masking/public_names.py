"""The allow-list for names and labels: what Kubernetes and the clouds put in them, and nothing else."""

import re

from whypending.model import providers

# Label and resource keys under these domains belong to Kubernetes, a vendor or a cloud.
_DOMAINS = """
    kubernetes.io k8s.io x-k8s.io nvidia.com amd.com intel.com habana.ai huawei.com google.com gke.io
    azure.com amazonaws.com aws.amazon.com aws.com k8s.aws eksctl.io coreweave.com coreweave.cloud
    karpenter.sh ray.io anyscale.com kubeflow.org volcano.sh run.ai cilium.io istio.io openshift.io
    cattle.io gardener.cloud virtual-kubelet.io aliyun.com
"""
KEY = (
    rf"(?<![\w.-])(?:[a-z0-9-]{{1,63}}\.){{0,6}}(?:{'|'.join(map(re.escape, _DOMAINS.split()))})"
    r"/[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?(?![A-Za-z0-9])"
)
# Keys whose values are also standard words, such as `linux`, rather than names that a user chose.
KEY_OF_PUBLIC_VALUES = re.compile(
    rf"(?={KEY}).*(?:[/.-](?:os|arch|mode|crd|config|product|family|provisioning|priority|lifecycle|state"
    r"|managedby|operator-name|accelerator|model|version|version\.full)|[/.-]type|Type|gpu\.nvidia\.com/class)"
)

_WORDS = """
    true false none default latest present enabled disabled spot preemptible standard reserved
    linux windows amd64 arm64 cpu pause volcano scheduler tcp udp sctp
    app team role dedicated sku agentpool accelerator worker workers head master launcher
    gpu gpus vgpu tpu npu mlu dcu xpu mig vcuda neuron gaudi nvidia tesla amd rdma sriov efa hugepages
    sxm sxm4 sxm5 pcie nvlink hbm3 gp2 gp3
    gce gke gk3 aks eks eksctl grp vmss nodegroup ip i aws azure ec2 dkr ecr amazonaws azurecr gcr ghcr nvcr
    k8s com io org net http https s3 gs sha256
    noschedule prefernoschedule noexecute criticaladdonsonly
"""
_WORD_FORMS = (
    # Ordinals and small counts, and a zone's letter.
    r"[0-9]{1,3}|[a-f]",
    # GPU models, sizes of memory, MIG profiles, and versions such as v1.
    r"g?[abhklptv][0-9]{1,3}[gs]?|mi[0-9]{3}x?|[0-9]{1,3}(?:g|gb|mi|gi)",
    r"vmss0[0-9a-z]{5}",
)
WORD = re.compile("|".join((*_WORDS.split(), *_WORD_FORMS)), re.IGNORECASE | re.ASCII)

_COMPOUNDS = """
    kube-system cluster-autoscaler-status gpu-operator gke-managed gmp-system aks-command aks-istio-system
    device-plugin sandbox-device-plugin driver-daemonset driver-installer container-toolkit mps-control-daemon
    feature-discovery i-placeholder on-demand ON_DEMAND ephemeral-storage metadata.name k8s-app job-name
    controller-uid pod-template-hash pod-template-generation controller-revision-hash pod-group-name
    compute.internal ec2.internal docker.io docker.pkg.dev quay.io googleapis.com www.googleapis.com
    Microsoft.Compute agent-not-ready 0.0.0.0 127.0.0.1
"""
_PHRASES = (
    *_COMPOUNDS.split(),
    *(taint for taint in providers.LIFECYCLE_TAINTS if not re.fullmatch(KEY, taint)),
)
_DIRECTION = "(?:north|south)?(?:east|west)|north|south|central"
_FORMS = (
    # The fixed parts of a cloud's resource ids.
    r"(?<=/)(?i:compute|projects|zones|regions|instances|instanceGroups|instanceGroupManagers|subscriptions"
    r"|resourceGroups|providers|virtualMachineScaleSets|virtualMachines)(?=/)",
    # CoreWeave's own namespaces.
    r"cw(?=-)",
    # Regions and zones.
    rf"(?i:(?:us|us-gov|eu|ap|ca|sa|me|af|il|cn|mx|asia|europe|australia|africa|(?:north|south)america)"
    rf"-(?:{_DIRECTION})-?[0-9]{{1,2}}[a-z]?)",
    rf"(?:{_DIRECTION}){{1,2}}(?:us|europe|asia|india)[0-9]?",
    rf"(?:uk|japan|korea|australia|canada|france|germany|sweden|norway|switzerland|brazil)(?:{_DIRECTION}){{1,2}}",
    # Machine types of AWS, Google, Azure and CoreWeave.
    r"[a-z]{1,3}[0-9][a-z]{0,4}(?:-flex|-b[0-9]00)?\.(?:[0-9]{0,3}x?large|medium|small|micro|nano|metal)",
    r"[a-z]{1,2}[0-9][a-z]{0,2}-(?:standard|high(?:mem|cpu|gpu)|(?:ultra|mega|edge)(?:gpu|mem)|hightpu)",
    r"(?i:standard_[a-z]{1,3}[0-9]{1,3}[a-z]{0,5}(?:_[a-z]{1,2}[0-9]{1,3}x?)?(?:_v[0-9])?)",
    r"gd-[0-9]x(?:g[bh]|[abhl])[0-9]{2,3}s?(?:ib)?(?:-[ai][0-9]{2,3})?|cd-[gh][pcs]-[ai][0-9]{2,3}",
    # The build of a GKE version.
    r"(?<=[0-9]-)gke\.[0-9]{1,7}",
)
PHRASE = (
    rf"(?<![A-Za-z0-9])(?:{'|'.join((*map(re.escape, sorted(_PHRASES, reverse=True)), *_FORMS))})"
    r"(?![A-Za-z0-9])"
)
