"""Reduces the different ways of naming a cloud machine to one short name."""

import re

EC2_INSTANCE = r"\b(i-[0-9a-f]{8,17})\b"

_IN_SCALE_SET = re.compile(r"(?i)/virtualMachineScaleSets/([^/]+)/virtualMachines/(\d+)$")
# An AKS node's name ends in its machine's number, in base 36.
_AKS_NODE = re.compile(r"(aks-.+-vmss)([0-9a-z]{6})")
_NAMED = re.compile(
    r"(?:i-[0-9a-f]{17}|gk[e3]-[a-z0-9-]{1,50}-[0-9a-f]{8}-[a-z0-9]{4}|aks-[a-z0-9-]{1,40}-vmss\w{6})\b"
)


def only_machine(text: str) -> str | None:
    """The machine that a text names, if it names just one."""
    names = set(_NAMED.findall(text))
    return names.pop() if len(names) == 1 else None


def machine_name(spelling: str) -> str:
    """From a provider id, a URL or a host name: `i-0abc`, `gke-prod-gpu-1a2b-x9z0` or `aks-gpu-12-vmss_3`."""
    if match := _IN_SCALE_SET.search(spelling):
        return f"{match[1]}_{match[2]}".lower()
    name = spelling.rpartition("/")[2].lower()
    return f"{match[1]}_{int(match[2], 36)}" if (match := _AKS_NODE.fullmatch(name)) else name
