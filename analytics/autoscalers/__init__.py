"""One adapter for each autoscaler. Nothing outside this folder knows one from another."""

from whypending.analytics.autoscalers import cluster_autoscaler, coreweave, karpenter

# cluster-autoscaler comes last, since it takes every group that no other has claimed.
AUTOSCALERS = [karpenter.ADAPTER, coreweave.ADAPTER, cluster_autoscaler.ADAPTER]
# Whose word it is where a record names only a group, or only a claim.
OF_GROUPS, OF_CLAIMS = cluster_autoscaler.ADAPTER, karpenter.ADAPTER


def kinds() -> list[str]:
    return [kind for adapter in AUTOSCALERS for kind in adapter.kinds]
