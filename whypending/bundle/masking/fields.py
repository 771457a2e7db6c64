"""How each field of a record is masked. One that is not named here is masked as a name, the strictest way."""

import re
from collections.abc import Callable, Mapping

from whypending.bundle.masking import public_names
from whypending.bundle.masking.names import NameMask
from whypending.model.kinds import BY_NAME

_PROSE = re.compile(r"(?:\w+_)?(?:message|reason|conditions)|component|error_code")
_AMOUNT = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:[mkKMGTPE]i?)?")
_EXPRESSION = re.compile(r"([^ =]+) (In|NotIn|Exists|DoesNotExist|Gt|Lt)( .*|)", re.DOTALL)
_RULES = ("affinity", "anti-affinity", "spread")
# In `details`: a quota's or a limit's resource, after the name of a flavor if it has one.
_AMOUNT_KEY = re.compile(r"(quota\.|(?:hard|used|limit)\.(?:requests\.|limits\.)?)(.*)", re.DOTALL)
_BASIC_RESOURCES = ("memory", "pods", "storage", "nodes")
_UPSTREAM_DETAILS = ("type", "provisioner", "volumeBindingMode", "class", "computeClass")


def is_prose(field: str) -> bool:
    return bool(_PROSE.fullmatch(field))


def mask(field: str, text: str, names: NameMask) -> str:
    """Masks a field that is not prose."""
    return _PACKED_OR_UPSTREAM[field](text, names) if field in _PACKED_OR_UPSTREAM else names.mask(text)


def _label_value(key: str, value: str, names: NameMask) -> str:
    is_upstream = public_names.KEY_OF_PUBLIC_VALUES.fullmatch(key)
    return names.mask_unknown_words(value) if is_upstream else names.mask(value)


def _requirement(text: str, names: NameMask) -> str:
    """`key=value`, or `key In a|b`."""
    if expression := _EXPRESSION.fullmatch(text):
        key, operator, values = expression.groups()
        return f"{names.mask(key)} {operator}{_label_value(key, values, names)}"
    key, sign, value = text.partition("=")
    return names.mask(key) + sign + _label_value(key, value, names)


def _requirements(packed: str, names: NameMask) -> str:
    return re.sub(r"[^,;]+", lambda each: _requirement(each[0], names), packed)


def _topology_rules(packed: str, names: NameMask) -> str:
    return re.sub(
        r"[^\t\n]+", lambda part: part[0] if part[0] in _RULES else _requirements(part[0], names), packed
    )


def _resource(pair: str, names: NameMask) -> str:
    key, sign, amount = pair.partition("=")
    key = key if key in _BASIC_RESOURCES else names.mask(key)
    return key + sign + _number(amount, names)


def _number(text: str, names: NameMask) -> str:
    return text if _AMOUNT.fullmatch(text) else names.mask(text)


def _resources(packed: str, names: NameMask) -> str:
    return ",".join(_resource(pair, names) for pair in packed.split(","))


def _amounts(packed: str, names: NameMask) -> str:
    """Masks a queue's `flavor:resource=amount` pairs."""
    pairs = (pair.rpartition(":") for pair in packed.split(","))
    return ",".join(names.mask(flavor) + colon + _resource(pair, names) for flavor, colon, pair in pairs)


def _device_requests(packed: str, names: NameMask) -> str:
    def masked(demand: str) -> str:
        return f"{names.mask(demand[:-4])}=all" if demand.endswith("=all") else _resource(demand, names)

    return re.sub(r"[^,|]+", lambda demand: masked(demand[0]), packed)


def _devices(packed: str, names: NameMask) -> str:
    """Masks each part of a device's path separately.

    Taken whole, `gpu.nvidia.com/NODE` would look like a public label key and keep the node's name.
    """
    return re.sub(r"[^,/]+", lambda part: names.mask(part[0]), packed)


def _node_class(text: str, names: NameMask) -> str:
    kind, slash, name = text.rpartition("/")
    return names.mask_unknown_words(kind) + slash + names.mask(name)


def _upstream_counts(packed: str, names: NameMask) -> str:
    pairs = (pair.partition("=") for pair in packed.split(","))
    return ",".join(
        names.mask_unknown_words(key) + sign + _number(count, names) for key, sign, count in pairs
    )


def _detail(pair: str, names: NameMask) -> str:
    if amount := _AMOUNT_KEY.fullmatch(pair):
        section, rest = amount.groups()
        if section != "quota.":
            return section + _resource(rest, names)
        flavor, dot, resource = rest.partition(".")
        return section + names.mask(flavor) + dot + _resource(resource, names)
    key, sign, value = pair.partition("=")
    value = names.mask_unknown_words(value) if key in _UPSTREAM_DETAILS else names.mask(value)
    return names.mask_unknown_words(key) + sign + value


def _details(packed: str, names: NameMask) -> str:
    return ",".join(_detail(pair, names) for pair in packed.split(","))


def _tolerations(packed: str, names: NameMask) -> str:
    """Masks tolerations, but keeps the number of a Gt or Lt operator, since the engine compares it."""
    parts = re.split(r"([<>]-?[0-9]{1,19}(?=:))", packed)
    return "".join(part if place % 2 else names.mask(part) for place, part in enumerate(parts))


def _host_ports(packed: str, names: NameMask) -> str:
    return ",".join(
        port if re.fullmatch(r"[0-9]{1,5}/(?:TCP|UDP|SCTP)", port) else names.mask(port)
        for port in packed.split(",")
    )


def _kind(text: str, names: NameMask) -> str:
    return text if text in BY_NAME else names.mask_unknown_words(text)


def _upstream(text: str, names: NameMask) -> str:
    return names.mask_unknown_words(text)


_PACKED_OR_UPSTREAM: Mapping[str, Callable[[str, NameMask], str]] = {
    **dict.fromkeys(("labels", "annotations", "selector", "affinity", "requirements"), _requirements),
    "topology_rules": _topology_rules,
    **dict.fromkeys(("resources", "claim_templates"), _resources),
    **dict.fromkeys(("limits", "borrowing_limits", "usage", "requests", "capacity", "allocatable"), _amounts),
    **dict.fromkeys(("evictions", "device_types", "device_models"), _upstream_counts),
    "device_requests": _device_requests,
    "devices": _devices,
    "node_class": _node_class,
    "kind": _kind,
    "details": _details,
    "host_ports": _host_ports,
    "tolerations": _tolerations,
    **dict.fromkeys(("owner_kind", "phase", "health", "scale_up_status", "provider"), _upstream),
    **dict.fromkeys(("instance_type", "node_image", "kubelet_version"), _upstream),
    **dict.fromkeys(("queueing_strategy", "stop_policy"), _upstream),
}
