"""Rebuilds an object around a fragment of it, such as the output of `jq` or a few copied lines."""

from whypending.ingest.readers.signs import Json, as_mapping, has_a_sign, mappings_in

_STATES = frozenset({"waiting", "running", "terminated"})
CHECK_STATES = ("Pending", "Ready", "Retry", "Rejected")
_OF_A_LOG = frozenset({"level", "msg", "ts", "time", "timestamp"})
_OF_A_SPEC = frozenset(
    {"containers", "provisioningClassName", "targetNodes", "replicatedJobs", "backoffLimit"}
)


def as_object(value: object) -> Json | None:
    """An object that holds only this fragment, or None if we cannot tell where the fragment belongs."""
    part = as_mapping(value)
    # A log line can have any of the keys below by chance, so rule it out first.
    if not _OF_A_LOG.isdisjoint(part):
        return None
    if any(isinstance(part.get(key), dict) for key in ("spec", "status")):
        body = {key: part[key] for key in ("metadata", "spec", "status") if isinstance(part.get(key), dict)}
    elif not _OF_A_SPEC.isdisjoint(part):
        body = {"spec": part}
    elif "conditions" in part or "phase" in part or has_a_sign(part):
        body = {"status": part}
    else:
        status = _as_status(part)
        return {"status": status} if status else None
    # `jq '{name: .metadata.name, status}'`
    return {"metadata": {key: part[key] for key in ("name", "namespace") if key in part}} | body


def _as_status(part: Json) -> Json | None:
    if "type" in part and "status" in part:
        return {"conditions": [part]}
    if "name" in part and part.get("state") in CHECK_STATES:
        return {"admissionChecks": [part]}
    if any(isinstance(part.get(key), dict) for key in ("state", "lastState")):
        container = part
    elif any(isinstance(part.get(key), dict) for key in _STATES):
        container = {"state": part}
    elif "exitCode" in part and "reason" in part:
        container = {"state": {"terminated": part}}
    else:
        return None
    states = as_mapping(container.get("state")) | as_mapping(container.get("lastState"))
    return None if _STATES.isdisjoint(states) else {"containerStatuses": [container]}


def joined(parts: list[Json]) -> list[Json]:
    """Merge neighbouring fragments into one object, starting a new object whenever a field repeats."""
    objects: list[Json] = []
    taken: set[tuple[str, ...]] = set()
    for part in parts:
        places = _places(part)
        if not objects or not taken.isdisjoint(places):
            objects.append({})
            taken = set()
        taken |= places
        for section, members in part.items():
            into = objects[-1].setdefault(section, {})
            for key, member in members.items():
                if isinstance(member, list) and isinstance(into.get(key), list):
                    into[key].extend(member)
                else:
                    into[key] = list(member) if isinstance(member, list) else member
    return objects


def _places(part: Json) -> set[tuple[str, ...]]:
    places: set[tuple[str, ...]] = set()
    for section, members in part.items():
        for key, member in members.items():
            names = [str(each.get("type") or each.get("name")) for each in mappings_in(member)]
            places |= {(section, key, name) for name in names or [""]}
    return places
