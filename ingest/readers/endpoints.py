"""The older Endpoints kind, which people still paste. It is not watched, so no store keeps it."""

import msgspec

from whypending.ingest.decoding.dispatch import UNREADABLE
from whypending.ingest.readers.signs import as_mapping, mappings_in

# Old controllers elect their leader on an Endpoints object that has no addresses and no Service.
_LEADER = "control-plane.alpha.kubernetes.io/leader"


def endpoints_as_slice(raw: bytes) -> bytes | None:
    """The JSON of an EndpointSlice that says the same."""
    try:
        body = as_mapping(msgspec.json.decode(raw))
    except UNREADABLE:
        return None
    metadata = as_mapping(body.get("metadata"))
    if _LEADER in as_mapping(metadata.get("annotations")):
        return None
    endpoints = [
        {"conditions": {"ready": key == "addresses"}}
        for subset in mappings_in(body.get("subsets"))
        for key in ("addresses", "notReadyAddresses")
        for _ in mappings_in(subset.get(key))
    ]
    return msgspec.json.encode(
        {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            # Leave out the creation time, so that it is not used to infer when the paste was taken.
            "metadata": {key: metadata.get(key) for key in ("name", "namespace", "uid")}
            | {"labels": {"kubernetes.io/service-name": metadata.get("name")}},
            "endpoints": endpoints,
        }
    )
