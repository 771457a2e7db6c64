"""Facts as frames: which subject each belongs to, which are repeats, and the order of versions."""

from collections.abc import Collection
from datetime import timedelta
from functools import cache

import polars as pl

from whypending.analytics.frames import PLAUSIBLE_MICROS, TIME, as_of, following, if_plausible, starts
from whypending.analytics.providers import label
from whypending.model.kinds import KINDS
from whypending.model.records import CLOUD

FACT_TABLES = ("event_facts", "pod_facts", "node_facts", "object_facts", "group_facts")

JOB_KINDS = [kind.name for kind in KINDS if kind.is_job]
WAITING_KINDS = [kind.name for kind in KINDS if kind.can_wait]
# An event does not give the API group of its PodGroup, so all kinds of PodGroup share this name in subjects.
POD_GROUP = "PodGroup"
_FOLLOWED = [POD_GROUP, *(kind.name for kind in KINDS if kind.followed)]
# An event about a cluster-scoped object may still carry a namespace. Ignore it, so that the subjects match.
_WITHOUT_NAMESPACE = [kind.name for kind in KINDS if kind.followed and not kind.namespaced]

_VERSION = pl.col("resource_version").cast(pl.Int64, strict=False)
_SHARES_VERSION = pl.struct("uid", _VERSION).hash().is_duplicated().alias("shares_version")
_NO_MARKS = pl.DataFrame(schema={"is_new": pl.Boolean, "shares_version": pl.Boolean})
_REQUIRED_TIMES = {"event_facts": ["first_seen", "last_seen"], "group_facts": ["observed_at"]}
_CONDITIONS = {"node_facts": ["conditions"], "object_facts": ["conditions", "group_conditions"]}
_CLOCK_SKEW = timedelta(minutes=5)
_CONDITION_TIME = r"\t(2[01][0-9]{2}-[0-9]{2}-[0-9]{2}T[^\t\n]+)"


def about_a_pod() -> pl.Expr:
    """A bare message that names no object is taken to be about one unnamed pod."""
    return pl.col("kind").fill_null("Pod") == "Pod"


def parse_time(text: pl.Expr) -> pl.Expr:
    return text.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False, cache=False)


def with_subject(table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Add the `subject` column. It is computed from each fact alone, without looking at others."""
    return facts.with_columns(subject=pl.concat_str("cluster", _subject_key(table), separator="/"))


def subject_of(kind: str, name: str | pl.Expr) -> pl.Expr:
    """The subject of the object with this kind and name, in each row's namespace."""
    return pl.concat_str("cluster", pl.lit(kind), "namespace", name, separator="/")


def _named(kind: pl.Expr, name: pl.Expr) -> pl.Expr:
    namespace = pl.when(~kind.is_in(_WITHOUT_NAMESPACE)).then("namespace")
    return pl.concat_str(kind, namespace.fill_null(""), name.fill_null(""), separator="/")


@cache
def _subject_key(table: str) -> pl.Expr:
    kind, name = pl.col("kind"), pl.col("name")
    if table == "pod_facts":
        return pl.col("uid")
    if table == "node_facts":
        return _named(pl.lit("Node"), name)
    if table == "object_facts":
        service = pl.coalesce(label(pl.col("labels"), "kubernetes.io/service-name"), "owner_name", name)
        return (
            pl.when(kind == "EndpointSlice")
            .then(_named(pl.lit("Service"), service))
            .when((kind == "ResourceSlice") & pl.col("node").is_not_null())
            .then(_named(pl.lit("Node"), pl.col("node")))
            .when(kind.str.starts_with(f"{POD_GROUP}."))
            .then(_named(pl.lit(POD_GROUP), name))
            .otherwise(_named(kind, name))
        )
    # Things that never end, such as node groups, get a new subject each day, so that no subject grows
    # forever.
    if table == "group_facts":
        return pl.concat_str("uid", pl.col("observed_at").dt.date(), separator="/")
    unnamed = pl.concat_str(pl.lit("~"), pl.col("namespace").fill_null(""), pl.lit("/"), name.fill_null(""))
    return (
        pl.when(about_a_pod())
        .then(pl.coalesce("object_uid", unnamed))
        .when(kind == CLOUD)
        .then("uid")
        .when(kind.is_in(_FOLLOWED))
        .then(_named(kind, name))
        .otherwise(pl.concat_str(_named(kind, name), pl.col("last_seen").dt.date(), separator="/"))
    )


@cache
def own_time(table: str) -> pl.Expr:
    """The latest timestamp inside a version of an object, as opposed to when we saw it."""
    columns = {
        "event_facts": ["last_seen"],
        "group_facts": ["observed_at"],
        "node_facts": ["created_at", "deleting_at", "ready_changed_at"],
        "object_facts": ["created_at", "deleting_at"],
        "pod_facts": [
            *("created_at", "deleting_at", "scheduled_changed_at", "ready_changed_at"),
            *("disrupted_at", "init_started_at", "started_at", "finished_at", "exited_at"),
        ],
    }[table]
    return pl.max_horizontal(if_plausible(pl.col(name)) for name in columns)


def _last_condition_change(*columns: str) -> pl.Expr:
    times = pl.coalesce(columns).str.extract_all(_CONDITION_TIME)
    return if_plausible(parse_time(times.list.max().str.strip_chars_start("\t")))


@cache
def known_time(table: str) -> pl.Expr:
    """A time at which a version was current: when a watcher saw it, or else its own latest timestamp."""
    own = own_time(table)
    if table in _CONDITIONS:
        own = pl.max_horizontal(own, _last_condition_change(*_CONDITIONS[table]))
    return pl.coalesce(if_plausible(pl.col("seen_at")), own)


def merge(stored: pl.DataFrame, arrived: pl.DataFrame | None) -> pl.DataFrame:
    """Each distinct fact once, with its earliest `seen_at`. `is_new` marks those that have to be stored.

    Facts are stored unchanged. `shares_version` marks those that may share a uid and resourceVersion with
    another fact. `in_version_order` merges those when it reads them, so the result does not depend on how
    records were batched.
    """
    if arrived is None and stored.is_empty():
        return stored.hstack(_NO_MARKS)
    both = stored.with_columns(is_new=False)
    if arrived is not None:
        both = pl.concat([both, arrived[stored.columns].with_columns(is_new=True)])
    # Comparing every column is slow, so do it only for the few facts that share a uid and resourceVersion.
    both = both.with_columns(_SHARES_VERSION)
    if not both["shares_version"].any():
        return both
    distinct = _earliest_of_each(both.filter("shares_version"))
    return pl.concat([both.filter(~pl.col("shares_version")), distinct.with_columns(_SHARES_VERSION)])


def _content(facts: pl.DataFrame) -> list[str]:
    return [name for name in facts.columns if name not in ("seen_at", "is_new", "shares_version")]


def _earliest_of_each(facts: pl.DataFrame) -> pl.DataFrame:
    """Of identical facts, keep the one seen first. On a tie, keep the first in the frame."""
    by_sighting = facts.sort("seen_at", nulls_last=True, maintain_order=True)
    return by_sighting.filter(pl.struct(_content(facts)).hash().is_first_distinct())


def _merged_by_field(variants: pl.DataFrame) -> pl.DataFrame:
    """Fill each record's null fields from other records of the same version, and sort the records by value.

    Records that still differ are all kept. Records that disagree on a timestamp are not merged: they are
    different versions, even if a hand-edited file gives them the same resourceVersion.
    """
    version = ["subject", "uid", "resource_version", "deleted"]
    content = [name for name in _content(variants) if variants[name].null_count() < variants.height]
    gappy = [name for name in content if name not in version and variants[name].has_nulls()]
    if gappy and "resource_version" in content:
        times = (pl.col(name) for name in content if variants.schema[name] == TIME)
        agree = pl.all_horizontal(True, *(time.min().eq_missing(time.max()) for time in times))
        known = (
            variants.group_by(version)
            .agg(pl.col(gappy).max(), agree=agree)
            .filter("agree")
            .join(variants.select(version), on=version, how="right", maintain_order="right")
        )
        variants = _earliest_of_each(
            variants.with_columns(pl.col(name).fill_null(known[name]) for name in gappy)
        )
    return variants.sort(content)


def without_impossible_times(table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Null out placeholder times, such as 1970.

    A required time is replaced by another time from the same record.
    """
    times = [each.name for each in facts if each.dtype == TIME and each.null_count() < facts.height]
    if all(_is_plausible_throughout(facts[name]) for name in times):
        return _without_future_times(facts, times)
    required = _REQUIRED_TIMES.get(table, [])
    facts = facts.with_columns(if_plausible(pl.col(name)) for name in times).with_columns(
        pl.coalesce(name, *required, "seen_at", "created_at") for name in required
    )
    return _without_future_times(facts, {*times, *required})


@cache
def lacks_a_time(table: str) -> pl.Expr:
    """Whether a record that needs a time, such as an event, has no plausible one."""
    if table not in _REQUIRED_TIMES:
        return pl.lit(False)
    times = (*_REQUIRED_TIMES[table], "seen_at", "created_at")
    return pl.coalesce(if_plausible(pl.col(name)) for name in times).is_null()


def _is_plausible_throughout(times: pl.Series) -> bool:
    """Checks only the minimum and maximum, which costs far less than a query."""
    micros = times.to_physical()
    return all(end in PLAUSIBLE_MICROS for end in (micros.min(), micros.max()) if end is not None)


def _without_future_times(facts: pl.DataFrame, times: Collection[str]) -> pl.DataFrame:
    """Replace times that are well after `seen_at` with `seen_at`: they come from a wrong clock."""
    if "seen_at" not in times:
        return facts
    limit = pl.col("seen_at") + _CLOCK_SKEW
    return facts.with_columns(
        pl.when(pl.col(name) > limit).then("seen_at").otherwise(name).alias(name)
        for name in times
        if name not in ("seen_at", "requeue_at")
    )


def in_version_order(table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """Sort versions within each object, whatever order they came in, and mark its first and last."""
    if (shares_version := facts["shares_version"]).any():
        facts = pl.concat([facts.filter(~shares_version), _merged_by_field(facts.filter(shares_version))])
    # Sort by a hash of the object: the order of objects does not matter, and numbers sort faster than names.
    # Only records of the same version can tie, and they keep the order that `_merged_by_field` gave them.
    ordered = facts.with_columns(life=pl.struct("subject", "uid").hash()).sort(
        "life", own_time(table), _VERSION, "deleted", "seen_at", maintain_order=shares_version.any()
    )
    return ordered.with_columns(is_first=starts("life"), known_at=known_time(table)).with_columns(
        is_last=pl.col("is_first").shift(-1, fill_value=True),
        life=pl.col("is_first").cum_sum(),
    )


def with_spans(versions: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    """Add `gone_at`, when the object was deleted, and `next_at`, when each version was replaced or deleted.

    `unseen` holds the objects that disappeared from a later list with no record of their deletion.
    """
    versions = versions.with_columns(known_at=pl.col("known_at").cum_max().over("life"))
    went = pl.when("deleted").then("known_at").min().over("life")
    if unseen.height:
        can_wait = pl.col("kind").is_in(WAITING_KINDS)
        counted_until = pl.when(can_wait).then("last_seen_at").otherwise("missing_at")
        ends = unseen.group_by("subject", "uid").agg(at=counted_until.max())
        vanished = versions["subject", "uid"].join(
            ends, on=["subject", "uid"], how="left", maintain_order="left"
        )
        went = pl.coalesce(went, vanished["at"])
    return versions.with_columns(gone_at=went, next_at=pl.coalesce(following("known_at", "life"), went))


def held_from() -> pl.Expr:
    """When a version began. An object's first is taken to have held from its creation."""
    return pl.when("is_first").then(pl.coalesce("created_at", "known_at")).otherwise("known_at")


def last_sightings(table: str, facts: pl.DataFrame) -> pl.DataFrame:
    """For each object with no recorded deletion: when it last existed, and whether that time is from a
    watcher."""
    kind = pl.col("kind") if table == "object_facts" else pl.lit("Pod" if table == "pod_facts" else "Node")
    return (
        facts.lazy()
        .with_columns(kind=kind, known_at=known_time(table), dated=pl.col("seen_at").is_not_null())
        .group_by("subject", "cluster", "kind", "namespace", "uid")
        .agg(pl.col("known_at").max(), pl.col("deleted", "dated").any())
        .filter(~pl.col("deleted"))
        .drop("deleted")
        .collect()
    )


def known_pods(pods: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each pod that has a record, or an event with its uid."""
    told = events.filter(about_a_pod(), ~pl.col("object_uid").str.starts_with("~"))
    names = ("cluster", "namespace", "name")
    parts = [
        pods.select(*names, "uid", "created_at"),
        told.select(*names, uid="object_uid", created_at="first_seen"),
    ]
    return pl.concat(parts).group_by(*names, "uid").agg(pl.min("created_at"))


def adopt_named_events(events: pl.DataFrame, pods: pl.DataFrame) -> pl.DataFrame:
    """Fill in the uid of events that give only a pod's name: that of the pod with that name then, or else the
    newest.

    This looks across subjects, so use it only when all the records are loaded together.
    """
    name = ["cluster", "name"]
    pods = pods.filter(pl.col("namespace").n_unique().over(name) == 1).sort("created_at", "uid")
    newest = pods.group_by(name).agg(
        newest_uid=pl.col("uid").last(), pod_namespace=pl.col("namespace").last()
    )
    joined = as_of(
        events.join(newest, on=name, how="left"),
        pods.select(*name, uid_then="uid", began_at="created_at"),
        by=name,
        at="last_seen",
        on="began_at",
    )
    fits = about_a_pod() & (pl.col("namespace").is_null() | (pl.col("namespace") == pl.col("pod_namespace")))
    lacks_uid = pl.col("object_uid").fill_null("~").str.starts_with("~")
    adopted = pl.when(fits & lacks_uid).then(pl.coalesce("uid_then", "newest_uid"))
    return joined.with_columns(object_uid=pl.coalesce(adopted, "object_uid")).select(events.columns)
