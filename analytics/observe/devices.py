"""Gives a node the GPUs that DRA drivers publish for it, as if it advertised them itself."""

import polars as pl

from whypending.analytics.facts import held_from
from whypending.analytics.frames import TICK, as_of, between, or_never, starts


def with_slices(nodes: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """Add the GPUs of ResourceSlices to node versions, with an extra version wherever the slices change."""
    slices = objects.filter(pl.col("kind") == "ResourceSlice", pl.col("capacity") != "")
    if slices.is_empty():
        return nodes
    offers = _offers(slices)
    stretches = nodes.with_row_index("version").with_columns(at="known_at")
    between_versions = between(
        stretches.drop("at"),
        offers.select("subject", "at"),
        by=["subject"],
        low=pl.col("known_at") + TICK,
        high=or_never("next_at") - TICK,
        on="at",
    )
    pieces = pl.concat([stretches, between_versions.select(stretches.columns)])
    pieces = as_of(
        pieces.drop("known_at").rename({"at": "known_at"}), offers, by="subject", at="known_at", on="at"
    )
    offered, is_adding = pl.col("offered").fill_null(0), pl.col("offered") > pl.col("gpus")
    own = pl.col("resources").fill_null("").str.split(",")
    others = own.list.filter((pl.element() != "") & ~pl.element().str.ends_with("=0"))
    return (
        pieces.sort("version", "known_at")
        .with_columns(
            is_first=starts("life"),
            is_last=starts("life").shift(-1, fill_value=True),
            next_at=pl.when(pl.col("version").shift(-1) == pl.col("version"))
            .then(pl.col("known_at").shift(-1))
            .otherwise("next_at"),
            gpus=pl.max_horizontal("gpus", offered),
            gpu_capacity=pl.max_horizontal("gpu_capacity", offered),
            gpu_slices=pl.max_horizontal("gpu_slices", (pl.col("offered") == 0).cast(pl.Int64)),
            resources=pl.when(is_adding)
            .then(
                pl.concat_list(others, pl.format("{}={}", "resource", "offered")).list.sort().list.join(",")
            )
            .otherwise("resources"),
        )
        .select(nodes.columns)
    )


def with_models(lives: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """Take the GPU model from the ResourceSlices, for nodes whose labels and machine type do not name it."""
    models = objects.filter(pl.col("kind") == "ResourceSlice", pl.col("gpus") > 0)
    if models.is_empty():
        return lives
    # Use hyphens, as the labels of NVIDIA's GPU feature discovery do.
    model = pl.col("device_models").str.extract("^([^=]+)").str.replace_all(" ", "-").min()
    named = lives.join(models.group_by("subject").agg(model=model), on="subject", how="left")
    return named.with_columns(gpu_model=pl.coalesce("gpu_model", "model")).drop("model")


def _offers(slices: pl.DataFrame) -> pl.DataFrame:
    """The GPUs that a node's slices offer from each time `at`, or null.

    Only a driver's newest generation counts.
    """
    slices = slices.select(
        *("subject", "driver", "gpus", "next_at", "deleted"),
        generation=pl.col("pool_generation").fill_null(0),
        resource=pl.col("capacity").str.extract("^([^=]+)"),
        since=held_from(),
    )
    moments = (
        slices.select("subject", at=pl.concat_list("since", "next_at")).explode("at").drop_nulls().unique()
    )
    held = between(
        slices.filter(~pl.col("deleted")),
        moments,
        by=["subject"],
        low=pl.col("since"),
        high=or_never("next_at") - TICK,
        on="at",
    )
    newest = held.filter(pl.col("generation") == pl.col("generation").max().over("subject", "at", "driver"))
    totals = newest.group_by("subject", "at").agg(pl.col("resource").min(), offered=pl.col("gpus").sum())
    return moments.join(totals, on=["subject", "at"], how="left")
