"""The resources that a pod requests or a node offers, and which of them are accelerators."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import msgspec

from whypending.ingest.decoding.packing import CACHE_SIZE, as_text, pack_pairs
from whypending.ingest.decoding.shapes import Scalar, Shape
from whypending.model.providers import SLURM_GPU
from whypending.model.quantities import LARGEST, parse_quantity

Quantities = dict[str, str | float]

MOST_DEVICES = 2**31 - 1

_SLICE = re.compile(
    r"nvidia\.com/(?:mig-.+|.+\.shared)|aws\.amazon\.com/neuroncore|volcano\.sh/vgpu-number|amd\.com/[cdq]px_nps\d"
)
_WHOLE = re.compile(
    r"(?:nvidia|amd|intel)\.com/p?gpu|nvidia\.com/(?:gpu[-_.])?(?i:tesla.*|(?:[aghlbtv]|g[abhv])\d{1,3}[a-z]?(?:[-_].+)?)"
    r"|google\.com/tpu|cloud-tpus\.google\.com/.+|aws\.amazon\.com/neuron(?:device)?|habana\.ai/gaudi"
    r"|gpu\.intel\.com/(?:xe|i915)|huawei\.com/Ascend\d+\w?|alpha\.kubernetes\.io/nvidia-gpu"
)


class Amounts(NamedTuple):
    """What a pod asks for or a node offers, in the terms of a record."""

    cpu: float | None
    memory: int | None
    gpus: int
    gpu_slices: int
    gpu_resource: str | None
    resources: str | None


UNKNOWN_AMOUNTS = Amounts(None, None, 0, 0, None, None)


class _Requirements(Shape):
    requests: Quantities | None = None
    limits: Quantities | None = None


_REQUIREMENTS = msgspec.json.Decoder(_Requirements | None)
_QUANTITIES = msgspec.json.Decoder(Quantities | None)
_SCALARS = msgspec.json.Decoder(dict[str, Scalar] | None)


def is_whole_gpu(resource: str) -> bool:
    return bool(_WHOLE.fullmatch(resource)) and not _SLICE.fullmatch(resource)


def quantities_of(raw: bytes) -> dict[str, Decimal]:
    return {name: parse_quantity(value) for name, value in (_QUANTITIES.decode(raw) or {}).items()}


def pack_amounts(quantities: Iterable[tuple[str, Scalar]]) -> str | None:
    """The packed total for each name.

    None if any value is not a quantity, so that the object is still kept.
    """
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    try:
        for name, quantity in quantities:
            totals[name] += parse_quantity(as_text(quantity))
    except ValueError:
        return None
    return pack_pairs({name: f"{total.normalize():f}" for name, total in totals.items()})


@lru_cache(maxsize=CACHE_SIZE)
def packed_amounts_of(raw: bytes) -> str | None:
    """A packed list of resources, or None if the list is absent."""
    quantities = _SCALARS.decode(raw)
    return None if quantities is None else pack_amounts(quantities.items())


def requests_of(raw: bytes) -> dict[str, Decimal]:
    """A container's requests. One that is not given defaults to its limit, as in the API server."""
    given = _REQUIREMENTS.decode(raw) or _Requirements()
    return {
        name: parse_quantity(value) for name, value in ((given.limits or {}) | (given.requests or {})).items()
    }


def summarise(amounts: Mapping[str, Decimal]) -> Amounts:
    whole = {name: min(math.ceil(amount), LARGEST) for name, amount in sorted(amounts.items())}
    gpus = {name: count for name, count in whole.items() if count and is_whole_gpu(name)}
    # Count Slurm's GPU resource only as a fallback, since a node offers the same GPUs under both names.
    gpus = gpus or {name: count for name, count in whole.items() if count and name == SLURM_GPU}
    slices = {name: count for name, count in whole.items() if count and _SLICE.fullmatch(name)}
    devices = gpus or slices
    return Amounts(
        cpu=float(amounts.get("cpu", 0)),
        memory=whole.get("memory", 0),
        gpus=min(sum(gpus.values()), MOST_DEVICES),
        gpu_slices=min(sum(slices.values()), MOST_DEVICES),
        gpu_resource=max(devices, key=devices.__getitem__, default=None),
        resources=",".join(
            f"{name}={count}" for name, count in whole.items() if name not in ("cpu", "memory")
        ),
    )


@lru_cache(maxsize=CACHE_SIZE)
def amounts_of(raw: bytes) -> Amounts:
    """A list of resources, such as a node's allocatable."""
    quantities = quantities_of(raw)
    return summarise(quantities) if quantities else UNKNOWN_AMOUNTS


@lru_cache(maxsize=CACHE_SIZE)
def effective_requests(
    containers: tuple[bytes, ...], init: tuple[tuple[bytes, bool], ...], overhead: bytes, pod_level: bytes
) -> tuple[Amounts, int]:
    """What the scheduler counts for a pod, and the index of the first container with a device, or 0.

    `init` holds each init container's resources and whether it is a sidecar, in order.
    """
    total: dict[str, Decimal] = {}
    peak: dict[str, Decimal] = {}
    for raw, is_sidecar in init:
        running = _plus(total, requests_of(raw))
        peak = _larger(peak, running)
        if is_sidecar:
            total = running
    requests = [requests_of(raw) for raw in containers]
    for each in requests:
        total = _plus(total, each)
    total = _plus(_larger(total, peak) | requests_of(pod_level), quantities_of(overhead))
    main = next((index for index, each in enumerate(requests) if summarise(each).gpu_resource), 0)
    return summarise(total), main


def _plus(left: dict[str, Decimal], right: dict[str, Decimal]) -> dict[str, Decimal]:
    return left | {name: amount + left.get(name, 0) for name, amount in right.items()}


def _larger(left: dict[str, Decimal], right: dict[str, Decimal]) -> dict[str, Decimal]:
    return left | {name: max(amount, left.get(name, amount)) for name, amount in right.items()}
