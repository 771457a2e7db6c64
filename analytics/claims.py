"""Adds Dynamic Resource Allocation (DRA) data to rows as they are loaded, so that later stages can ignore
DRA."""

from collections.abc import Callable

import polars as pl

from whypending.analytics.facts import subject_of
from whypending.analytics.frames import or_never

Load = Callable[[str, pl.Series], pl.DataFrame]
_NO_GPUS = "gpu_device_plugin_missing"


def completed(table: str, rows: pl.DataFrame, load: Load) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    if table in ("pod_lives", "scaling_pods", "gpu_pods", "admissions"):
        rows = _with_claimed_gpus(rows, load)
        return rows.filter(rows["gpus"] > 0) if table == "gpu_pods" else rows
    if table in _WITHOUT_DOUBTFUL_FAULTS:
        column, value, mend = _WITHOUT_DOUBTFUL_FAULTS[table]
        if (is_faulty := rows[column] == value).any():
            doubtful = load("nodes_of_unseen_slices", rows["subject"].filter(is_faulty))["subject"]
            return mend(rows, (is_faulty & rows["subject"].is_in(doubtful.implode())).fill_null(False))
    return rows


def _with_claimed_gpus(rows: pl.DataFrame, load: Load) -> pl.DataFrame:
    """Fill in `gpus` from a pod's ResourceClaims.

    For a queued job, or a pod whose claims are not on record yet, use the ResourceClaimTemplates.
    """
    names = [name for name in ("resource_claims", "claim_templates") if name in rows.columns]
    if not any((rows[name] != "").any() for name in names):
        return rows
    since = "submitted_at" if "submitted_at" in rows.columns else "first_at"
    numbered = rows.with_row_index("row")
    for name, kind in (("resource_claims", "ResourceClaim"), ("claim_templates", "ResourceClaimTemplate")):
        if name not in names:
            continue
        item = pl.col(name).str.splitn("=", 2).struct
        wanted = (
            numbered.filter(pl.col("gpus").fill_null(0) == 0, pl.col(name) != "")
            .select("row", "cluster", "namespace", pl.col(name).str.split(","), since=since)
            .explode(name)
            .select(
                *("row", "since"),
                subject=subject_of(kind, item[0]),
                times=item[1].cast(pl.Int64, strict=False).fill_null(1),
            )
        )
        states = load("object_states", wanted["subject"]).filter(pl.col("gpus") > 0)
        # A name can be reused, so take the oldest object of that name that was not yet deleted when the pod
        # came.
        claimed = (
            wanted.join(states, on="subject")
            .filter(or_never("valid_to") > pl.col("since"))
            .filter(pl.col("created_at").eq_missing(pl.col("created_at").min().over("row", "subject")))
            .group_by("row", "subject")
            .agg(pl.col("capacity").min(), gpus=(pl.col("gpus") * pl.col("times")).max())
            .group_by("row")
            .agg(pl.col("gpus").sum(), gpu_resource=pl.col("capacity").min().str.extract("^([^=]+)"))
        )
        numbered = numbered.update(
            claimed.select(pl.selectors.by_name(numbered.columns, require_all=False)), on="row"
        )
    return numbered.drop("row")


def _as_in_service(states: pl.DataFrame, is_doubtful: pl.Series) -> pl.DataFrame:
    return states.with_columns(health=pl.when(is_doubtful).then(pl.lit("ok")).otherwise("health"))


def _as_usable(nodes: pl.DataFrame, is_doubtful: pl.Series) -> pl.DataFrame:
    return nodes.with_columns(
        pl.when(~is_doubtful).then(pl.col("stuck_at", "stuck_class")),
        usable_at=pl.coalesce("usable_at", pl.when(is_doubtful).then("ready_at")),
    )


def _without(signals: pl.DataFrame, is_doubtful: pl.Series) -> pl.DataFrame:
    return signals.filter(~(is_doubtful & signals["due"]))


# A DRA node advertises no GPUs in its status, so we can call it broken only if ResourceSlices were watched
# too. For each table: the column and value that mark a node as having no GPUs, and the function that undoes
# that.
_WITHOUT_DOUBTFUL_FAULTS = {
    "node_states": ("health", "no_gpus", _as_in_service),
    "nodes": ("stuck_class", _NO_GPUS, _as_usable),
    "signals": ("failure_class", _NO_GPUS, _without),
    "faults": ("failure_class", _NO_GPUS, _without),
}
