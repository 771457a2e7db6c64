"""Each cloud's own words for refusing a machine. `{type}` and `{zone}` are the pool's."""

from typing import NamedTuple

STOCKOUT, QUOTA, NO_ADDRESSES, DENIED = (
    "cloud_stockout",
    "cloud_quota_exceeded",
    "ip_exhausted",
    "scale_up_failed",
)


class Refusal(NamedTuple):
    # cluster-autoscaler's `<class>.<code>`. Empty if the cloud API call itself fails.
    code: str
    text: str
    # What GKE tells the pod.
    summary: str = ""


REFUSALS = {
    ("gke", STOCKOUT): Refusal(
        "OutOfResource.RESOURCE_POOL_EXHAUSTED",
        "Instance '{instance}' creation failed: The zone 'projects/example-project/zones/{zone}' does not "
        "have enough resources available to fulfill the request.  Try a different zone, or try again later.",
        "GCE out of resources",
    ),
    ("gke", QUOTA): Refusal(
        "OutOfResource.QUOTA_EXCEEDED",
        "Instance '{instance}' creation failed: Quota 'GPUS_ALL_REGIONS' exceeded.  Limit: 64.0 globally.",
        "GCE quota exceeded",
    ),
    ("gke", NO_ADDRESSES): Refusal(
        "Other.IP_SPACE_EXHAUSTED",
        "Instance '{instance}' creation failed: IP space of "
        "'projects/example-project/regions/us-central1/subnetworks/gpu' is exhausted.",
        "IP space exhausted",
    ),
    ("gke", DENIED): Refusal(
        "Other.PERMISSIONS_ERROR",
        "Instance '{instance}' creation failed: Required 'compute.instances.create' permission for "
        "'projects/example-project/zones/{zone}/instances/{instance}'",
        "Service Account was deleted",
    ),
    ("aks", STOCKOUT): Refusal(
        "OutOfResource.provisioning-state-failed",
        'Code="ZonalAllocationFailed" Message="Allocation failed. We do not have sufficient capacity for '
        'the requested VM size in this zone."',
    ),
    ("aks", QUOTA): Refusal(
        "",
        'Code="OperationNotAllowed" Message="Operation could not be completed as it results in exceeding '
        'approved Total Regional Cores quota. Location: eastus2, Current Limit: 1000, Current Usage: 992"',
    ),
    ("aks", NO_ADDRESSES): Refusal(
        "",
        'Code="SubnetIsFull" Message="Subnet gpu with address prefix 10.240.0.0/24 does not have enough '
        'capacity for 31 IP addresses."',
    ),
    ("aks", DENIED): Refusal(
        "",
        'Code="AuthorizationFailed" Message="The client does not have authorization to perform action '
        "'Microsoft.Compute/virtualMachineScaleSets/write' or the scope is invalid.\"",
    ),
    ("eks", STOCKOUT): Refusal(
        "",
        "InsufficientInstanceCapacity: We currently do not have sufficient {type} capacity in the "
        "Availability Zone you requested ({zone}).",
    ),
    ("eks", QUOTA): Refusal(
        "",
        "VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit of 768 "
        "allows for the instance bucket that the specified instance type belongs to.",
    ),
    ("eks", NO_ADDRESSES): Refusal(
        "",
        "InsufficientFreeAddressesInSubnet: There are not enough free addresses in subnet "
        "'subnet-0a1b2c3d4e5f60718' to satisfy the requested number of instances.",
    ),
    ("eks", DENIED): Refusal(
        "",
        "AccessDenied: User: arn:aws:sts::111122223333:assumed-role/cluster-autoscaler/autoscaler is not "
        "authorized to perform: autoscaling:SetDesiredCapacity",
    ),
}
