"""Reads each cloud's labels and group names into the same columns."""

import re
from collections.abc import Iterable
from functools import cache

import polars as pl

from whypending.model import providers
from whypending.model.providers import GPU_MACHINES, PROVIDERS

_MACHINE_MODELS = {name: model for name, (model, _) in GPU_MACHINES.items()}
_MACHINE_COUNTS = {name: count for name, (_, count) in GPU_MACHINES.items()}
_ESCAPED, _PLAIN = pl.lit(["%2C", "%3D"]), pl.lit([",", "="])


def label(packed: pl.Expr, key: str) -> pl.Expr:
    """The value of `key` in packed pairs; null if it is absent. `packed.value_of` is this for one row."""
    return packed.str.extract(f"(?:^|,){re.escape(key)}=([^,]*)").str.replace_many(_ESCAPED, _PLAIN)


def requested_gpu_model(selector: pl.Expr, affinity: pl.Expr) -> pl.Expr:
    """The GPU model that a pod asks for by label. Alternatives are joined by `|`."""
    return _requested(selector, affinity, providers.GPU_MODEL_LABELS)


def requested_instance_type(selector: pl.Expr, affinity: pl.Expr) -> pl.Expr:
    """The instance type that a pod asks for by label. Alternatives are joined by `|`."""
    return _requested(selector, affinity, providers.INSTANCE_TYPE_LABELS)


def machine_gpu_model(instance_type: pl.Expr) -> pl.Expr:
    machine = instance_type.str.to_lowercase()
    return pl.coalesce(
        machine.replace_strict(_MACHINE_MODELS, default=None, return_dtype=pl.String),
        _machine_part(machine, "model").str.to_uppercase(),
    )


def machine_gpus(instance_type: pl.Expr) -> pl.Expr:
    machine = instance_type.str.to_lowercase()
    return pl.coalesce(
        machine.replace_strict(_MACHINE_COUNTS, default=None, return_dtype=pl.Int64),
        _machine_part(machine, "count").cast(pl.Int64, strict=False),
    )


def wanted_pool(selector: pl.Expr) -> pl.Expr:
    """The pool that a node selector names."""
    return pl.coalesce(label(selector, key) for key in providers.POOL_LABELS)


def requested_placement(selector: pl.Expr) -> pl.Expr:
    """The compact placement group that a node selector asks for."""
    return _first_label(selector, providers.PLACEMENT_LABELS)


def requests_spot(selector: pl.Expr) -> pl.Expr:
    """Whether a node selector asks for spot machines."""
    return _marked(selector, providers.SPOT_MARKS)


def is_lifecycle_taint(key: pl.Expr) -> pl.Expr:
    """Whether a taint describes the node's state rather than whom the node is for."""
    return key.str.contains(f"^(?:{providers.LIFECYCLE_TAINT})$").fill_null(False)


def is_provider_pod(namespace: pl.Expr, labels: pl.Expr) -> pl.Expr:
    """Whether the cloud provider runs this pod for its own purposes."""
    own_namespace = namespace.str.contains(providers.PROVIDER_NAMESPACES).fill_null(False)
    return own_namespace | _marked(labels, providers.PROVIDER_POD_MARKS)


def describe_nodes(nodes: pl.DataFrame, group_label: str | None) -> pl.DataFrame:
    """Add what `name`, `labels`, `provider_id`, `gpus` and `gpu_capacity` say about each node."""
    read, derived = _node_columns(group_label)
    typed = nodes.cast({"name": pl.String, "labels": pl.String, "provider_id": pl.String})
    return typed.with_columns(**read).with_columns(**derived)


def describe_groups(groups: pl.DataFrame) -> pl.DataFrame:
    """Add what each `node_group` id says by its form alone."""
    forms, columns = _group_columns()
    return groups.with_columns(**forms).with_columns(**columns).drop(*forms)


def _any_of(keys: Iterable[str]) -> str:
    return "|".join(map(re.escape, keys))


def _first_label(packed: pl.Expr, keys: Iterable[str]) -> pl.Expr:
    return pl.coalesce(packed.str.extract(f"(?:^|,){re.escape(key)}=([^,]+)") for key in keys)


def _any_label(packed: pl.Expr, keys: Iterable[str]) -> pl.Expr:
    """The value of any of these keys, in one search. Only for keys that agree or never appear together."""
    return packed.str.extract(f"(?:^|,)(?:{_any_of(keys)})=([^,]+)")


def _marked(packed: pl.Expr, marks: Iterable[str]) -> pl.Expr:
    return packed.str.contains(f"(?i)(?:^|,)(?:{'|'.join(marks)})(?:,|$)").fill_null(False)


def _requested(selector: pl.Expr, affinity: pl.Expr, keys: tuple[str, ...]) -> pl.Expr:
    required = affinity.str.extract(f"(?:^|[,;])(?:{_any_of(keys)}) In ([^,;]+)")
    return pl.coalesce(_any_label(selector, keys), required)


def _provider(labels: pl.Expr, provider_id: pl.Expr) -> pl.Expr:
    clouds = PROVIDERS.values()
    by_label = [pl.when(labels.str.contains(cloud.label_mark)).then(pl.lit(cloud.id)) for cloud in clouds]
    plain = ~labels.str.contains(providers.OTHER_DISTRIBUTION_MARK).fill_null(False)
    by_machine = pl.coalesce(
        pl.when(provider_id.str.contains(cloud.provider_id_mark)).then(pl.lit(cloud.id))
        for cloud in clouds
        if cloud.provider_id_mark
    )
    return pl.coalesce(*by_label, pl.when(plain).then(by_machine))


def _machine_part(machine: pl.Expr, part: str) -> pl.Expr:
    return pl.coalesce(
        machine.str.extract(form, re.compile(form).groupindex[part])
        for form in providers.GPU_MACHINE_FORMS
        if f"<{part}>" in form
    )


@cache
def _node_columns(group_label: str | None) -> tuple[dict[str, pl.Expr], dict[str, pl.Expr]]:
    labels, provider_id = pl.col("labels"), pl.col("provider_id")
    configured = [label(labels, group_label).replace("", None)] if group_label else []
    cloud_pools = [key for key in providers.POOL_LABELS if key not in providers.KARPENTER_POOL_LABELS]
    managed_pool = _first_label(labels, providers.EKS.pool_labels)
    read = {
        "provider": _provider(labels, provider_id),
        "node_pool": pl.coalesce(
            _any_label(labels, providers.KARPENTER_POOL_LABELS),
            managed_pool,
            _any_label(labels, cloud_pools),
            *configured,
        ),
        "zone": pl.coalesce(
            _any_label(labels, providers.ZONE_LABELS),
            provider_id.str.extract("^(?:gce://[^/]+|aws://)/([^/]+)/"),
        ),
        "instance_type": _any_label(labels, providers.INSTANCE_TYPE_LABELS),
        "spot": _marked(labels, providers.SPOT_MARKS),
        "placement": _first_label(labels, providers.PLACEMENT_LABELS),
        "image_release": _any_label(labels, providers.NODE_IMAGE_LABELS),
        "driver_version": _any_label(labels, providers.DRIVER_VERSION_LABELS),
    }

    machine = pl.col("instance_type").str.to_lowercase()
    machine_model = machine_gpu_model(pl.col("instance_type"))
    advertised = pl.max_horizontal("gpus", "gpu_capacity").cast(pl.Int64)
    labelled = _any_label(labels, providers.GPU_COUNT_LABELS).cast(pl.Int64, strict=False)
    has_gpus = (
        (advertised > 0).fill_null(False) | _marked(labels, providers.GPU_MARKS) | machine_model.is_not_null()
    )
    group_keys = pl.concat_list(
        pl.col("name").str.extract("^(gk[e3]-.+)-[a-z0-9]{4}$"),
        pl.col("name").str.extract("^(aks-.+-vmss)[a-z0-9]{6}$"),
        provider_id.str.extract("(?i-u:/virtualMachineScaleSets/)([^/]+)"),
        pl.when(pl.col("provider") == providers.AKS.id).then(pl.col("node_pool") + "/" + machine),
        _any_label(labels, [providers.COREWEAVE_POOL_UID_LABEL]),
        pl.col("node_pool"),
        *configured,
    )
    derived = {
        "gpu_model": pl.coalesce(
            _any_label(labels, providers.CLOUD_GPU_MODEL_LABELS),
            machine_model,
            _any_label(labels, [providers.DISCOVERED_GPU_MODEL_LABEL]),
        ),
        "expects_gpus": has_gpus & ~_marked(labels, providers.NO_DEVICE_PLUGIN_MARKS),
        "gpus_installed": pl.coalesce(
            pl.when(advertised > 0).then(advertised),
            pl.when(labelled > 0).then(labelled),
            machine_gpus(pl.col("instance_type")),
        ),
        "group_keys": group_keys.list.eval(pl.element().str.to_lowercase())
        .list.drop_nulls()
        .list.unique(maintain_order=True),
    }
    return read, derived


@cache
def _group_columns() -> tuple[dict[str, pl.Expr], dict[str, pl.Expr]]:
    group = pl.col("node_group").cast(pl.String)
    forms = [(cloud.id, form) for cloud in PROVIDERS.values() for form in cloud.group_forms]
    # The outer group says that the form matched, even where it captures nothing else.
    parsed = {
        f"_form_{index}": group.str.extract_groups(f"(?i)(?P<whole>{form})")
        for index, (_, form) in enumerate(forms)
    }

    def part(name: str) -> pl.Expr:
        return pl.coalesce(
            pl.col(column).struct.field(name)
            for column, (_, form) in zip(parsed, forms, strict=True)
            if f"<{name}>" in form
        )

    return parsed, {
        "group_key": pl.coalesce(part("key"), group).str.to_lowercase(),
        "group_named": part("key").is_not_null(),
        "node_pool": part("pool"),
        "zone": part("zone"),
        "instance_type": part("size"),
        "provider": pl.coalesce(
            pl.when(pl.col(column).struct.field("whole").is_not_null()).then(pl.lit(cloud))
            for column, (cloud, _) in zip(parsed, forms, strict=True)
        ),
    }
