"""What people and controllers changed in a node or another object, from one of its versions to the next."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from whypending.analytics.frames import previous
from whypending.analytics.schemas import EDITS
from whypending.model import packed
from whypending.model.providers import CONTROLLER_LABEL, CONTROLLER_TAINT, DRAIN_TAINTS
from whypending.model.quantities import parse_quantity
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL

# Controllers add labels to a new node, and remove its start-up taints, within this time of its becoming
# Ready.
_SETTLING = timedelta(minutes=5)
# A controller updates the revision number within this time of a template change. The two are one rollout.
_SAME_ROLLOUT = timedelta(minutes=1)
_TICKING_LABEL = re.compile("timestamp|heartbeat|last-?updated?", re.IGNORECASE)
_POOLS = (KARPENTER_POOL, COREWEAVE_POOL)
_CONTROLLERS = ("DaemonSet", "Deployment", "StatefulSet")
# Creating one of these is an edit in itself, since it can affect other workloads.
_NEWS_WHEN_CREATED = ("DaemonSet", "ResourceQuota")

Version = Mapping[str, Any]


class _Edit(NamedTuple):
    field: str
    before: str | None
    after: str | None
    # The edit could keep a pod from running. Adding a taint could, for example, and removing one could not.
    restricts: bool
    # The key in the record's `managers` that says who made the edit, if managedFields can tell.
    part: str | None


def of_nodes(versions: pl.DataFrame, lives: pl.DataFrame) -> pl.DataFrame:
    compared = ["labels", "taints", "unschedulable", "node_image", "kubelet_version"]
    if versions["is_first"].all() or (edited := _edited(versions, compared)).is_empty():
        return EDITS.empty()
    settled_at = pl.coalesce("gpus_ready_at", "ready_at", "registered_at") + _SETTLING
    places = lives.select("subject", "node_pool", uid="node_uid", settled_at=settled_at)
    born_with = versions.filter("is_first").select("life", first_taints="taints")
    edited = edited.join(places, on=["subject", "uid"]).join(born_with, on="life")
    return _rows(edited.with_columns(kind=pl.lit("Node")), _of_a_node)


def of_objects(versions: pl.DataFrame) -> pl.DataFrame:
    kind = pl.col("kind")
    versions = versions.filter(kind.is_in([*_POOLS, *_CONTROLLERS, "ResourceQuota", "ClusterQueue"]))
    if versions.is_empty():
        return EDITS.empty()
    quota = pl.col("details").str.extract_all(r"\bhard\.[^,]+").list.eval(pl.element().str.slice(5))
    versions = versions.with_columns(
        node_pool=pl.when(kind.is_in(_POOLS)).then("name"),
        limits=pl.when(kind == "ResourceQuota")
        .then(quota.list.join(","))
        .when(kind == COREWEAVE_POOL)
        .then("nodes=" + pl.col("max_nodes").cast(pl.String))
        .otherwise("limits"),
    )
    compared = ["images", "revision", "limits", "taints", "selector", "requirements", "stop_policy"]
    edits = _rows(_edited(versions, compared), _of_an_object).sort("subject", "changed_at", "field")
    is_echo = (
        (pl.col("field") == "revision")
        & (previous("field", "subject") == "image")
        & (pl.col("changed_at") <= previous("changed_at", "subject") + _SAME_ROLLOUT)
    )
    created = EDITS.select(
        versions.filter("is_first", kind.is_in(_NEWS_WHEN_CREATED), pl.col("seen_at") > pl.col("created_at")),
        *("subject", "cluster", "kind", "namespace", "name"),
        field=pl.lit("created"),
        changed_at="created_at",
        restricts=pl.lit(True),
    )
    return EDITS.stack([edits.filter(~is_echo.fill_null(False)), created])


def _edited(versions: pl.DataFrame, compared: list[str]) -> pl.DataFrame:
    """The versions that differ from the previous one.

    A field that is null in either does not count as changed.
    """
    olds = {f"old_{name}": previous(name, "life") for name in (*compared, "known_at")}
    differs = pl.any_horizontal(pl.col(name) != pl.col(f"old_{name}") for name in compared)
    return versions.with_columns(**olds).filter(differs, ~pl.col("deleted"), pl.col("deleting_at").is_null())


def _rows(edited: pl.DataFrame, edits_of: Callable[[Version], Iterator[_Edit]]) -> pl.DataFrame:
    own = ("subject", "cluster", "kind", "namespace", "name", "node_pool")
    rows = (
        (
            *map(version.get, own),
            # Null for a file, which does not say when a version began.
            version["seen_at"] and version["known_at"],
            version["old_known_at"],
            packed.pairs(version["managers"]).get(part or ""),
            *edit,
        )
        for version in edited.iter_rows(named=True)
        for *edit, part in edits_of(version)
    )
    return EDITS.of_rows(rows, [*own, "changed_at", "previous_at", "changed_by", *_Edit._fields[:-1]])


def _of_a_node(version: Version) -> Iterator[_Edit]:
    is_new = bool(
        version["settled_at"] and version["known_at"] and version["known_at"] < version["settled_at"]
    )
    for edit in _taints(version, "taints"):
        [taint] = packed.taints(edit.after or edit.before)
        is_a_start = is_new and edit.before in packed.items(version["first_taints"])
        if not (is_a_start or re.fullmatch(CONTROLLER_TAINT, taint.key)):
            yield edit
    is_by_hand = packed.pairs(version["managers"]).get("labels", "").startswith("kubectl")
    for key, before, after in _pairs(version, "labels"):
        if not (_TICKING_LABEL.search(key) or (is_new and not is_by_hand and CONTROLLER_LABEL.match(key))):
            yield _Edit("label", before, after, True, after and "labels")
    is_drained = any(taint.key in DRAIN_TAINTS for taint in packed.taints(version["taints"]))
    if _differs(version, "unschedulable") and not is_drained:
        now = version["unschedulable"]
        yield _Edit("unschedulable", str(not now).lower(), str(now).lower(), now, "cordon")
    yield from _whole(version, "node_image", None)
    yield from _whole(version, "kubelet_version", None)


def _of_an_object(version: Version) -> Iterator[_Edit]:
    is_a_pool = version["kind"] in _POOLS
    if _differs(version, "images"):
        old, new = (set(packed.items(version[name])) for name in ("old_images", "images"))
        before, after = (",".join(sorted(only)) or None for only in (old - new, new - old))
        yield _Edit("image", before, after, True, "template")
    yield from _whole(version, "revision", "template")
    for _, before, after in _pairs(version, "limits"):
        if (change := _growth(before, after)) != 0:
            yield _Edit("limit" if is_a_pool else "quota", before, after, change < 0, after and "limits")
    if _differs(version, "stop_policy"):
        now = version["stop_policy"]
        yield _Edit("stop_policy", version["old_stop_policy"], now, now != "None", "stop")
    if is_a_pool:
        yield from _taints(version, "template")
        yield from (_Edit("label", old, new, True, "template") for _, old, new in _pairs(version, "selector"))
        yield from _whole(version, "requirements", "template")


def _differs(version: Version, name: str) -> bool:
    old, new = version[f"old_{name}"], version[name]
    return old is not None and new is not None and old != new


def _whole(version: Version, name: str, part: str | None) -> Iterator[_Edit]:
    if _differs(version, name):
        yield _Edit(name, version[f"old_{name}"], version[name], True, part)


def _taints(version: Version, part: str) -> Iterator[_Edit]:
    if _differs(version, "taints"):
        old, new = (set(packed.items(version[name])) for name in ("old_taints", "taints"))
        yield from (_Edit("taint", each, None, False, part) for each in old - new)
        yield from (_Edit("taint", None, each, ":No" in each, part) for each in new - old)


def _pairs(version: Version, name: str) -> Iterator[tuple[str, str | None, str | None]]:
    """Each key whose value differs, with its old and its new `key=value`."""
    if _differs(version, name):
        old, new = packed.pairs(version[f"old_{name}"]), packed.pairs(version[name])
        for key in {key for key, _ in old.items() ^ new.items()}:
            before, after = (f"{key}={side[key]}" if key in side else None for side in (old, new))
            yield key, before, after


def _growth(before: str | None, after: str | None) -> float:
    """Negative if the limit is tighter than it was. No limit is the loosest."""
    if before is None or after is None:
        return -1 if before is None else 1
    try:
        return float(parse_quantity(after.partition("=")[2]) - parse_quantity(before.partition("=")[2]))
    except ValueError:
        return -1
