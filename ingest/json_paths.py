"""Reads parsed JSON or YAML in which any field may be missing or have any type."""


def field(value: object, *path: str) -> object:
    """The value at this path of keys, or None if the path does not exist."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
