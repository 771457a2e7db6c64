"""What the names of instance types say of their size. None is unknown."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from whypending.model.providers import PROVIDERS

_GPUS = {name: count for cloud in PROVIDERS.values() for name, (_, count) in cloud.gpu_machines.items()}
# AWS, Google and Azure. Each also matches the name of a family or a category.
_WITHOUT_GPUS = re.compile(r"[cmrt](\d\w*(-flex)?(\.\w+)?)?|(e2|n[24]d?|[cmt]\d[ad]?)-.+|standard_[bdef]\d.*")
# In this order: cores in fours, as AWS counts them, and plain cores.
_CORES = re.compile(r".+\.(\d*)xlarge|(?:standard_[a-z]+|\w+-(?:standard|highmem|highcpu)-)(\d+).*")


def most_gpus(names: Iterable[str]) -> int | None:
    return _most(_gpus_of, names)


def most_cores(names: Iterable[str]) -> int | None:
    return _most(_cores_of, names)


def _most(size_of: Callable[[str], int | None], names: Iterable[str]) -> int | None:
    sizes = [size_of(name.lower()) for name in names]
    return None if None in sizes else max(filter(None, sizes), default=0 if sizes else None)


@lru_cache(maxsize=4096)
def _gpus_of(name: str) -> int | None:
    of_family = (count for machine, count in _GPUS.items() if machine.startswith(f"{name}."))
    return _GPUS.get(name) or max(of_family, default=0 if _WITHOUT_GPUS.fullmatch(name) else None)


def _cores_of(name: str) -> int | None:
    match = _CORES.fullmatch(name)
    return match and (int(match[2]) if match[2] else 4 * int(match[1] or 1))
