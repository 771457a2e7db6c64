"""How each field of a record is masked. One that is not named here is masked as a name, the strictest way."""

import re
from collections.abc import Callable, Mapping

from whypending.bundle.masking import public_names
from whypending.bundle.masking.names import NameMask

_PROSE = re.compile(r"(?:\w+_)?(?:message|reason)|conditions|component|error_code")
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
    return key + sign + (amount if _AMOUNT.fullmatch(amount) else names.mask(amount))


def _resources(packed: str, names: NameMask) -> str:
    return ",".join(_resource(pair, names) for pair in packed.split(","))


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


def _host_ports(packed: str, names: NameMask) -> str:
    return ",".join(
        port if re.fullmatch(r"[0-9]{1,5}/(?:TCP|UDP|SCTP)", port) else names.mask(port)
        for port in packed.split(",")
    )


def _upstream(text: str, names: NameMask) -> str:
    return names.mask_unknown_words(text)


_PACKED_OR_UPSTREAM: Mapping[str, Callable[[str, NameMask], str]] = {
    **dict.fromkeys(("labels", "annotations", "selector", "affinity", "requirements"), _requirements),
    "topology_rules": _topology_rules,
    "resources": _resources,
    "details": _details,
    "host_ports": _host_ports,
    **dict.fromkeys(("kind", "owner_kind", "phase", "health", "scale_up_status", "provider"), _upstream),
    **dict.fromkeys(("instance_type", "node_image", "kubelet_version"), _upstream),
}
