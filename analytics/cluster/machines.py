"""Infers cores and GPUs from the names of instance types. None means unknown."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from whypending.model import packed
from whypending.model.providers import GPU_MACHINE_FORMS, GPU_MACHINES, GPU_MODEL_LABELS

_GPUS = {name: count for name, (_, count) in GPU_MACHINES.items()}
# Instance types with no GPU on AWS, Google and Azure. AWS's form also matches a bare family or category.
_WITHOUT_GPUS = re.compile(r"[cmrt](\d\w*(-flex)?(\.\w+)?)?|(e2|n[24]d?|[cmt]\d[ad]?)-.+|standard_[bdef]\d.*")
# Group 1 is AWS's multiple of `xlarge`, which has four cores. Group 2 is Azure's or Google's core count.
_CORES = re.compile(r".+\.(\d*)xlarge|(?:standard_[a-z]+|\w+-(?:standard|highmem|highcpu)-)(\d+).*")


def most_gpus(names: Iterable[str]) -> int | None:
    return _most(_gpus_of, names)


def most_cores(names: Iterable[str]) -> int | None:
    return _most(_cores_of, names)


@lru_cache(maxsize=4096)
def gpu_model(labels: str | None, affinity: str | None) -> str | None:
    """The model that labels or a selector, or else an affinity, name or imply. Several are joined by `|`."""
    models: set[str | None] = set()
    for term in packed.affinity_terms(affinity) or [[]]:
        wanted = {
            it.key: it.values for it in (*term, *packed.selector_demands(labels)) if it.operator == "In"
        }
        types = next((wanted[key] for key in wanted if key.endswith("/instance-type")), None)
        types = types or next((wanted[key] for key in wanted if key.endswith("/instance-family")), ())
        named = next((wanted[key] for key in GPU_MODEL_LABELS if key in wanted), None)
        models.update(named or [_model_of(name.lower()) for name in types] or [None])
    return any_of(models)


def any_of(models: Iterable[str | None]) -> str | None:
    """The models joined by `|`, or None if any of them is unknown."""
    distinct = set(models)
    return None if None in distinct else "|".join(sorted(filter(None, distinct))) or None


def _model_of(name: str) -> str | None:
    listed = (
        model for machine, (model, _) in GPU_MACHINES.items() if name in (machine, machine.split(".")[0])
    )
    spelled = (match["model"].upper() for form in GPU_MACHINE_FORMS if (match := re.search(form, name)))
    return next(listed, None) or next(spelled, None)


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
