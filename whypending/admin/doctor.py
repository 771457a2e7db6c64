"""Tries everything that is configured, changes nothing, and says how to mend each fault."""

import os
import shutil
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from whypending.model import cluster_names
from whypending.model.errors import WhypendingError
from whypending.model.settings import Settings

if TYPE_CHECKING:
    from whypending.ingest.watching import ClusterCheck
    from whypending.sql.client import Reader

_MOST_SKEW_SECONDS = 60
_LEAST_FREE_BYTES = 2**30
_SENT_AS = "SELECT sent_as, cluster, cluster_uid FROM work.clusters WHERE sent_as IS NOT NULL ORDER BY 2"
_TWO_NAMES = """
    SELECT list(cluster ORDER BY clock) FROM work.clusters WHERE cluster_uid IS NOT NULL
    GROUP BY cluster_uid HAVING count(*) > 1 ORDER BY 1
"""

Status = Literal["ok", "warning", "failed", "skipped"]


class Check(msgspec.Struct, frozen=True):
    """`detail` holds the remedy, if there is a fault."""

    subject: str
    status: Status
    detail: str


def examine(settings: Settings) -> Iterator[Check]:
    examiners: dict[str, Callable[[Settings], Iterator[Check]]] = {
        "rules": _rules,
        "cluster": _clusters,
        "kafka": _broker,
        "store": _store,
        "delta": _delta,
        "grafana": _grafana,
    }
    for subject, examiner in examiners.items():
        try:
            yield from examiner(settings)
        except WhypendingError as error:
            yield Check(subject, "failed", " ".join(str(error).splitlines()))


def _rules(settings: Settings) -> Iterator[Check]:
    if path := settings.analysis.rules:
        from whypending.admin.labelling import classes_of
        from whypending.model.catalogue import load_catalogue

        catalogue = load_catalogue(path)
        # Only the classifier can tell whether it can run each expression.
        classes_of([("Failed", "a message")], catalogue)
        yield Check("rules", "ok", f"{path} is valid; there are {len(catalogue.classes)} classes.")


def _clusters(settings: Settings) -> Iterator[Check]:
    from whypending.ingest.watching import check_cluster

    watch = settings.watch
    in_tables = any(table.context for table in settings.clusters.values())
    if not (watch.kubeconfig or watch.contexts or watch.cluster or in_tables):
        yield Check(
            "cluster", "skipped", "None is named. Pass --context, --kubeconfig or, in a pod, --cluster."
        )
        return
    for cluster in check_cluster(settings):
        yield from _cluster(cluster)
        yield from _cloud(cluster, settings)


def _cluster(cluster: "ClusterCheck") -> Iterator[Check]:
    from whypending.ingest.watching.resources import ESSENTIAL

    subject = f"cluster {cluster.cluster}"
    if cluster.problem:
        yield Check(subject, "failed", cluster.problem)
        return
    readable = dict.fromkeys(kind.kind for kind in cluster.kinds if kind.state == "ok")
    yield Check(subject, "ok", f"Can list and watch {', '.join(readable)}.")
    if cluster.typo:
        yield Check(subject, "failed", cluster.typo)
    for kind in cluster.kinds:
        if kind.problem:
            yield Check(subject, "failed" if kind.kind in ESSENTIAL else "warning", kind.problem)
    if abs(skew := cluster.clock_skew_seconds or 0) > _MOST_SKEW_SECONDS:
        detail = f"Its clock is {skew:+.0f} s from this machine's, which distorts the lag metric. Check NTP."
        yield Check(subject, "warning", detail)


def _cloud(cluster: "ClusterCheck", settings: Settings) -> Iterator[Check]:
    from whypending.ingest.watching.targets import cloud_access

    if not cluster.problem and (access := cloud_access(settings, cluster.cluster)):
        from whypending.ingest.cloud.capture.checking import check_cloud

        for status, detail in check_cloud(access, cluster.provider_ids):
            yield Check(f"cloud of {cluster.cluster}", status, detail)


def _broker(settings: Settings) -> Iterator[Check]:
    kafka = settings.kafka
    if not kafka.brokers:
        yield Check("kafka", "skipped", "No broker is named. Pass --kafka HOST:PORT.")
        return
    from whypending.ingest.kafka import check_broker
    from whypending.ingest.kafka.topics import describe_absence

    if topic := check_broker(kafka):
        yield Check(
            "kafka", "ok", f"{kafka.brokers} has the topic {topic.name}, of {topic.partitions} partitions."
        )
    else:
        absence = describe_absence(kafka) or ""
        yield Check("kafka", "warning", f"{kafka.brokers} answers. {absence} A watcher would create it.")


def _store(settings: Settings) -> Iterator[Check]:
    path = Path(settings.db)
    if not (settings.endpoint or path.exists()) and settings.db == Settings().db:
        yield Check("store", "skipped", f"There is no {path} here. Pass --db PATH or --endpoint URL.")
        return
    from whypending.writer import remembering, typos

    with remembering.same_format_reader(settings.db, settings.endpoint, settings.sql.password) as reader:
        counts = "SELECT (SELECT count(*) FROM clusters), (SELECT count(*) FROM work.pod_waits)"
        [(clusters, pods)] = reader.query(counts).rows
        [(rejected,)] = reader.query("SELECT count(*) FROM rejected_records").rows
        place = "The endpoint" if settings.endpoint else path
        yield Check("store", "ok", f"{place}: clusters {clusters}, pods {pods:,}.")
        recalled = remembering.recall(reader, settings)
        yield from _clocks(reader, recalled)
        yield from _names(reader)
        yield from (Check("store", "warning", typo) for typo in typos.find(reader, recalled))
        yield from _retention(reader, settings)
    if rejected:
        detail = f'{rejected:,} records could not be read. See `whypending sql "FROM rejected_records"`.'
        yield Check("store", "warning", detail)
    if not settings.endpoint:
        yield from _room(path.resolve())


def _clocks(reader: "Reader", settings: Settings) -> Iterator[Check]:
    from whypending.sql.client import freshness

    for age in freshness.of_clusters(reader, settings):
        if age.is_in_the_future:
            detail = f"The clock of {age.cluster} is at {age.as_of:%Y-%m-%d}. Run `whypending rebuild`."
            yield Check("store", "failed", detail)
        elif age.is_watched and age.is_old and not age.is_retired:
            detail = (
                f"No pods have been watched in {age.cluster} since {age.as_of:%Y-%m-%d %H:%M} UTC. Check its "
                f"watcher, or if the cluster is gone, set retired = true under [clusters.{age.cluster}]."
            )
            yield Check("store", "failed", detail)


def _names(reader: "Reader") -> Iterator[Check]:
    for sent_as, home, uid in reader.query(_SENT_AS).rows:
        if cluster_names.is_apart_name(home, uid):
            yield Check("store", "failed", cluster_names.clash(sent_as, home))
        else:
            yield Check("store", "warning", cluster_names.second_name(sent_as, home))
    for (names,) in reader.query(_TWO_NAMES).rows:
        detail = (
            f"{' and '.join(names)} are one cluster, and count twice. "
            "Join them with `whypending clusters rename OLD NEW`."
        )
        yield Check("store", "failed", detail)


def _retention(reader: "Reader", settings: Settings) -> Iterator[Check]:
    from whypending.writer import retention

    if objection := retention.choose(reader, settings).objection():
        yield Check(
            "store", "warning", f"{objection} It takes effect only through `whypending prune --force`."
        )


def _room(path: Path) -> Iterator[Check]:
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        yield Check("store", "warning", f"This user cannot write {path} or its folder, as a writer must.")
    free = shutil.disk_usage(path.parent).free
    if free < max(_LEAST_FREE_BYTES, path.stat().st_size):
        detail = f"Only {free / 2**20:,.0f} MiB are free; a backup or an upgrade copies the store. Add space."
        yield Check("store", "warning", detail)


def _delta(settings: Settings) -> Iterator[Check]:
    if not settings.delta.url:
        return
    from whypending.fleet.lake import Lake
    from whypending.fleet.uploading import PUBLICATIONS

    lake = Lake(settings.delta.url, settings.delta.storage_options)
    if lake.open(PUBLICATIONS) is None:
        detail = f"No shard has published to {lake.url} yet. If one should have, check delta.url and its log."
        yield Check("delta", "warning", detail)
    else:
        yield Check("delta", "ok", f"The tables at {lake.url} can be read. Writing was not tried.")


def _grafana(settings: Settings) -> Iterator[Check]:
    if not settings.grafana.url:
        yield Check("grafana", "skipped", "No URL is named. Pass --grafana-url URL.")
        return
    from whypending.dashboards.connection import RefusedError, connect
    from whypending.dashboards.datasource import datasource_uid

    # With no token set, a dummy one still tests the address and the certificate.
    token = settings.grafana.token
    try:
        with connect(msgspec.structs.replace(settings.grafana, token=token or "none")) as grafana:
            about = grafana.ask("answer", grafana.api.client.GET, "/frontend/settings")["buildInfo"]
            grafana.find(
                "the data source", grafana.api.datasource.get_datasource_by_uid, datasource_uid(settings)
            )
    except RefusedError as error:
        if token or error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise
    if token:
        version = about.get("version") if isinstance(about, dict) else None
        yield Check(
            "grafana", "ok", f"Grafana {version or 'of unknown version'!s:.40} answers, and takes the token."
        )
    else:
        yield Check(
            "grafana", "warning", "Its address answers, but no token is set. Set WHYPENDING_GRAFANA_TOKEN."
        )
