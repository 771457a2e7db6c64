"""JSON with Go's field names, as old `kubectl cluster-info dump` and some programs print objects."""

import re
from typing import Any

import msgspec

# Go embeds the metadata struct, so these fields are printed beside `Spec` and `Status`.
_METADATA = (
    "name namespace uid resourceVersion creationTimestamp deletionTimestamp deletionGracePeriodSeconds "
    "labels annotations ownerReferences"
)
# The keys of these maps are user data, and must not be renamed.
_MAPS = frozenset({"labels", "annotations", "nodeSelector", "matchLabels", "data"})
_FIRST_WORD = re.compile(r"[A-Z](?:[A-Z](?![a-z]))*+")


def with_api_names(raw: bytes) -> bytes:
    """The object as the API server would print it."""
    value = _renamed(msgspec.json.decode(raw))
    if isinstance(value.get("typeMeta"), dict):
        value |= value.pop("typeMeta")
    inlined = {key: value.pop(key) for key in _METADATA.split() if key in value}
    value.setdefault("metadata", value.pop("objectMeta", inlined))
    return msgspec.json.encode(value)


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(each) for each in value]
    if not isinstance(value, dict):
        return value
    members = ((_api_name(key), member) for key, member in value.items())
    return {key: member if key in _MAPS else _renamed(member) for key, member in members}


def _api_name(key: str) -> str:
    """`UID` is `uid`, `APIVersion` is `apiVersion`, and `ProviderID` is `providerID`."""
    word = _FIRST_WORD.match(key)
    return word[0].lower() + key[word.end() :] if word else key
