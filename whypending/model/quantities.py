"""Kubernetes' quantities."""

import re
from decimal import Decimal
from functools import lru_cache

LARGEST = 2**62

_QUANTITY = re.compile(
    r"\+?(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkKMGTPE]))?"
)
_SCALES = {f"{prefix}i": Decimal(1024**power) for power, prefix in enumerate("KMGTPE", 1)} | {
    prefix: Decimal(1000) ** power for power, prefix in enumerate([*"num", "", *"kMGTPE"], -3)
}
_SCALES["K"] = _SCALES["k"]


@lru_cache(maxsize=4096)
def parse_quantity(quantity: str | float) -> Decimal:
    """A quantity such as `500m`, `8Gi` or `1e3` as a number."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        raise ValueError("a resource quantity is not a number")
    return min(Decimal(match[1] + (match[2] or "")) * _SCALES[match[3] or ""], Decimal(LARGEST))
