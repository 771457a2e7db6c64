"""One adapter for each autoscaler. What is specific to an autoscaler belongs in this folder."""

from whypending.analytics.autoscalers import cluster_autoscaler, coreweave, karpenter

# cluster-autoscaler comes last, because it takes every node group that no earlier adapter owns.
AUTOSCALERS = [karpenter.ADAPTER, coreweave.ADAPTER, cluster_autoscaler.ADAPTER]
# The autoscaler to assume when a record names only a node group, or only a NodeClaim.
OF_GROUPS, OF_CLAIMS = cluster_autoscaler.ADAPTER, karpenter.ADAPTER


def kinds() -> list[str]:
    return [kind for adapter in AUTOSCALERS for kind in adapter.kinds]
