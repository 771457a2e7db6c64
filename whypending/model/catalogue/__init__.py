"""Every failure class, with its patterns and its advice: one module a category."""

from functools import cache

from whypending.model.catalogue import (
    autoscaling,
    capacity,
    disruption,
    network,
    node,
    placement,
    queueing,
    runtime,
    startup,
    storage,
    unknown,
)
from whypending.model.catalogue.entries import PLACEHOLDERS, UNKNOWN, Catalogue, FailureClass, Pattern
from whypending.model.catalogue.rules_file import apply_rules_file

__all__ = ["PLACEHOLDERS", "UNKNOWN", "Catalogue", "FailureClass", "Pattern", "load_catalogue"]

_CATEGORIES = (
    placement, capacity, queueing, autoscaling, node, disruption, storage, startup, runtime, network, unknown
)  # fmt: skip


def load_catalogue(rules_path: str | None = None) -> Catalogue:
    """The built-in classes, with the user's rules file applied. Raises `ConfigError` if that is wrong."""
    return _built_in() if rules_path is None else apply_rules_file(_built_in(), rules_path)


@cache
def _built_in() -> Catalogue:
    return Catalogue({entry.id: entry for category in _CATEGORIES for entry in category.CLASSES})
