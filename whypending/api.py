"""The public Python API, which the command line itself uses.

Each function imports what it needs when it is called: a watcher must never load Polars or DuckDB.
Without `settings`, a function reads them as the command line does.
"""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from whypending.model.errors import ConfigError, InputError, WhypendingError
from whypending.model.settings import Settings
from whypending.model.settings.loading import load_settings
from whypending.model.times import latest_believable

if TYPE_CHECKING:
    from whypending.admin.doctor import Check
    from whypending.answering import Answer, Source
    from whypending.check import Forecast
    from whypending.explain import Finding, Query
    from whypending.ingest.readers import ImportResult
    from whypending.report import PostMortem, Report
    from whypending.sql.client import Reader, Result
    from whypending.status import Status

__all__ = [
    "Check", "Finding", "Forecast", "ImportResult", "PostMortem", "Query", "Reader", "Report", "Result",
    "Settings", "Status", "WhypendingError", "analyze", "backup", "bundle", "check", "check_text", "classify",
    "doctor", "explain", "explain_cluster", "explain_files", "explain_text", "export", "export_dashboards",
    "import_files", "load_settings", "mcp", "merge", "open_store", "post_mortem", "post_report", "prune",
    "publish", "push_dashboards", "rebuild", "remove_cluster", "rename_cluster", "render_report", "report",
    "run", "serve", "sql", "status", "watch",
]  # fmt: skip

_HOMES = {
    "Check": "admin.doctor",
    "Finding": "explain",
    "Forecast": "check",
    "ImportResult": "ingest.readers",
    "PostMortem": "report",
    "Query": "explain",
    "Reader": "sql.client",
    "Report": "report",
    "Result": "sql.client",
    "Status": "status",
}

_Path = str | os.PathLike[str]
_Progress = Callable[[str], None]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"whypending.{_HOMES[name]}"), name)


def open_store(settings: Settings | None = None) -> Reader:
    """A read-only connection by whichever route is open: the file, its writer or `settings.endpoint`."""
    from whypending.sql.client import open_reader

    settings = settings or load_settings()
    return open_reader(settings.db, settings.endpoint, settings.sql.password)


def sql(statement: str, parameters: Sequence[object] = (), *, settings: Settings | None = None) -> Result:
    """Run one read-only statement, with `$1`, `$2` and so on as placeholders."""
    with open_store(settings) as reader:
        return reader.query(statement, parameters)


def explain(query: Query | None = None, *, settings: Settings | None = None) -> list[Finding]:
    """The store's findings, open ones first. If its data is old, a warning says so."""
    with _source(settings) as source:
        return _told(source.explain(_asked(query)))


def explain_files(
    paths: Sequence[_Path],
    query: Query | None = None,
    *,
    cluster: str | None = None,
    provider: str | None = None,
    now: datetime | None = None,
    settings: Settings | None = None,
) -> list[Finding]:
    """Open and ended findings from files, folders or `-` alone, with no store."""
    from whypending.answering import of_files

    query, settings = _asked(query), settings or load_settings()
    with of_files(_strings(paths), query, settings, cluster=cluster, provider=provider, now=now) as source:
        return _told(source.explain(query))


def explain_text(
    text: str, query: Query | None = None, *, now: datetime | None = None, settings: Settings | None = None
) -> list[Finding]:
    """As `explain_files`, for a paste."""
    from whypending.answering import of_input
    from whypending.ingest.readers import Tally, read_text
    from whypending.model.catalogue import catalogue_of

    settings, tally = settings or load_settings(), Tally()
    chunks = read_text(text, now=now, tally=tally, catalogue=catalogue_of(settings))
    with of_input(chunks, tally, _asked(query), settings) as source:
        return _told(source.explain(_asked(query)))


def explain_cluster(query: Query | None = None, *, settings: Settings | None = None) -> list[Finding]:
    """Findings from a snapshot of the clusters in `settings.watch`, with no store."""
    with _source(settings, live=True) as source:
        return _told(source.explain(_asked(query)))


def status(
    query: Query | None = None,
    *,
    files: Sequence[_Path] = (),
    now: datetime | None = None,
    live: bool = False,
    settings: Settings | None = None,
) -> Status:
    """The fleet, or the workload that `query` names: in the store, in `files`, or in the `live` clusters."""
    with _source(settings, files, now, live) as source:
        return source.status(_asked(query))


def check(
    manifest: _Path,
    *,
    against: Sequence[_Path] = (),
    now: datetime | None = None,
    live: bool = False,
    cluster: str | None = None,
    namespace: str | None = None,
    settings: Settings | None = None,
) -> list[Forecast]:
    """Whether a manifest's workloads would run, the best cluster first. Its sources are those of `status`."""
    from whypending.check import documents, manifests

    read = manifests.read(documents.of_files(os.fspath(manifest)), namespace)
    with _source(settings, against, now, live, cluster) as source:
        return source.check(read, cluster)


def check_text(
    text: str,
    *,
    against: Sequence[_Path] = (),
    now: datetime | None = None,
    live: bool = False,
    cluster: str | None = None,
    namespace: str | None = None,
    settings: Settings | None = None,
) -> list[Forecast]:
    """As `check`, for a manifest that is in no file."""
    from whypending.check import documents, manifests

    read = manifests.read(documents.of_text(text, "the manifest"), namespace)
    with _source(settings, against, now, live, cluster) as source:
        return source.check(read, cluster)


def mcp(*, live: bool = False, settings: Settings | None = None) -> None:
    """Serve the Model Context Protocol on standard input and output, until that closes."""
    if find_spec("mcp") is None:
        raise ConfigError("This needs the extra `mcp`. Install it: pip install 'whypending[mcp]'")
    from whypending import assistants

    assistants.server(settings or load_settings(), live=live).run()


def bundle(query: Query, *, mask_names: bool = False, settings: Settings | None = None) -> str:
    """The redacted evidence for a subject or an incident, as JSON that `explain_text` reads back."""
    from whypending.bundle import bundling
    from whypending.model.catalogue import catalogue_of

    with _source(settings) as source:
        return bundling.bundle(source.reader, query, mask_names, catalogue_of(source.settings))


def report(
    week: str | None = None,
    *,
    month: str | None = None,
    cluster: str | None = None,
    team: str | None = None,
    settings: Settings | None = None,
) -> Report:
    """The figures of an ISO week such as `2026-W47`, by default the store's last full one, or of a month."""
    from whypending.report import build_report

    with _source(settings) as source:
        return build_report(
            source.reader,
            source.settings,
            week=week,
            month=month,
            cluster=cluster,
            team=team,
            present=datetime.now(UTC),
        )


def post_mortem(
    incident: str | None = None,
    *,
    since: datetime | timedelta | None = None,
    until: datetime | None = None,
    cluster: str | None = None,
    settings: Settings | None = None,
) -> PostMortem:
    """What happened in one incident, or from `since` until `until`, which is by default the newest data."""
    from whypending.report import build_post_mortem

    with _source(settings) as source:
        return build_post_mortem(
            source.reader, source.settings, incident=incident, since=since, until=until, cluster=cluster
        )


def render_report(report: Report | PostMortem, output_format: str = "md") -> str:
    """A report or a post-mortem as `md`, `html` or `json`."""
    from whypending.report import render

    return render(report, output_format)


def post_report(report: Report, url: str) -> None:
    """Post a report's summary to a Slack-compatible webhook."""
    from whypending.report import webhook

    webhook.post(report, url)


def classify(messages: Iterable[tuple[str, str]], *, settings: Settings | None = None) -> list[list[str]]:
    """The failure classes of each `(reason, message)`, the leading one first; none if it is healthy."""
    from whypending.admin.labelling import classes_of
    from whypending.model.catalogue import load_catalogue

    return classes_of(list(messages), load_catalogue((settings or load_settings()).analysis.rules))


def import_files(
    paths: Sequence[_Path],
    *,
    cluster: str | None = None,
    provider: str | None = None,
    now: datetime | None = None,
    to_kafka: bool = False,
    progress: _Progress | None = None,
    settings: Settings | None = None,
) -> ImportResult:
    """Read files, folders or `-` into the store, or into the topic. Importing twice changes nothing."""
    from whypending.admin import importing
    from whypending.ingest.readers import Tally, read_inputs
    from whypending.model.catalogue import catalogue_of

    if now and now.tzinfo and now > latest_believable():
        raise InputError(
            f"{now.isoformat()} is in the future. Correct --now; with no zone it is read as UTC."
        )
    settings, tally = settings or load_settings(), Tally()

    def read(by: Settings) -> importing.Chunks:
        return read_inputs(
            _strings(paths),
            cluster=cluster,
            provider=provider,
            now=now,
            tally=tally,
            catalogue=catalogue_of(by),
        )

    if to_kafka:
        chunks = importing.vetted(read(settings), tally, settings)
        importing.into_kafka(importing.reported(chunks, tally, progress), settings)
    else:
        importing.into_store(read, tally, settings, progress, is_named=bool(cluster))
    importing.log_doubts(tally)
    return tally.result()


def run(stop: threading.Event, *, settings: Settings | None = None) -> None:
    """Watch, analyse and serve until `stop` is set."""
    from whypending.service import running

    running.run(settings or load_settings(), stop)


def watch(stop: threading.Event, *, settings: Settings | None = None) -> None:
    """Send the clusters' records to Kafka until `stop` is set."""
    from whypending.service import forwarding

    forwarding.watch(settings or load_settings(), stop)


def analyze(stop: threading.Event, *, until_idle: bool = False, settings: Settings | None = None) -> None:
    """Apply the topic to the store and serve, until `stop` is set or, if asked, the topic has been read."""
    from whypending.service import running

    running.analyze(settings or load_settings(), stop, until_idle=until_idle)


def serve(stop: threading.Event, *, settings: Settings | None = None) -> None:
    """Serve the store over the PostgreSQL protocol until `stop` is set."""
    from whypending.service import running

    running.serve(settings or load_settings(), stop)


def backup(
    file: _Path, *, replace: bool = False, shard: str | None = None, settings: Settings | None = None
) -> None:
    """Copy the store, running or not, to a file that opens as a store. `shard="2/3"` copies that part."""
    from whypending.admin import copies

    settings = settings or load_settings()
    part = None if shard is None else settings.kafka.as_shard(shard)
    copies.backup(settings.db, Path(file), replace=replace, shard=part)


def export(folder: _Path, *, replace: bool = False, settings: Settings | None = None) -> list[Path]:
    """Write each public relation as Parquet, all from one snapshot."""
    from whypending.admin import copies

    return copies.export((settings or load_settings()).db, Path(folder), replace=replace)


def publish(url: _Path, *, force: bool = False, settings: Settings | None = None) -> list[str]:
    """Bring the store's rows in the Delta tables under `url` up to date. Returns the tables that changed.

    Only with `force` may they replace another store's rows of the same cluster, or later ones.
    """
    from whypending.admin import publications

    return publications.publish(settings or load_settings(), os.fspath(url), force=force)


def merge(folders: Sequence[_Path], *, force: bool = False, settings: Settings | None = None) -> list[str]:
    """Join exports, or the shards under a Delta URL, into one read-only store. Returns its clusters.

    Only with `force` may a shard of the earlier merged store be left out.
    """
    from whypending.admin import merges

    settings = settings or load_settings()
    return merges.merge(settings, merges.orders_for(_strings(folders), settings, force=force))


def prune(*, force: bool = False, dry_run: bool = False, settings: Settings | None = None) -> int:
    """Apply retention now, and with `force` one shorter than the store's. Returns the number of subjects."""
    from whypending.admin import chores

    return chores.prune(settings or load_settings(), force=force, dry_run=dry_run)[0]


def rename_cluster(old: str, new: str, *, settings: Settings | None = None) -> None:
    """Give a cluster another name in the whole store."""
    from whypending.admin import chores

    chores.rename_cluster(settings or load_settings(), old, new)


def remove_cluster(name: str, *, settings: Settings | None = None) -> int:
    """Delete all that the store holds of a cluster. Returns the number of its pods."""
    from whypending.admin import chores

    return chores.remove_cluster(settings or load_settings(), name)


def rebuild(*, progress: _Progress | None = None, settings: Settings | None = None) -> None:
    """Recompute the tables from the stored records, with the current rules and settings."""
    from whypending.admin import chores

    chores.rebuild(settings or load_settings(), progress)


def doctor(*, settings: Settings | None = None) -> list[Check]:
    """Check each configured cluster, broker, store, Delta location and Grafana, changing nothing."""
    from whypending.admin.doctor import examine

    return list(examine(settings or load_settings()))


def push_dashboards(*, settings: Settings | None = None) -> list[str]:
    """Put the data source, dashboards and alert rules into Grafana. Returns the dashboards' addresses."""
    from whypending.dashboards import pushing

    return pushing.push(settings or load_settings())


def export_dashboards(
    folder: _Path, *, mounted_at: str | None = None, settings: Settings | None = None
) -> list[Path]:
    """Write the same as a provisioning folder, which Grafana will see at `mounted_at`."""
    from whypending.dashboards import provisioning

    return provisioning.export(settings or load_settings(), Path(folder), mounted_at)


def _source(
    settings: Settings | None,
    files: Sequence[_Path] = (),
    now: datetime | None = None,
    live: bool = False,
    name: str | None = None,
) -> AbstractContextManager[Source]:
    from whypending import answering

    settings = settings or load_settings()
    if files:
        return answering.of_files(_strings(files), None, settings, cluster=name, provider=None, now=now)
    return answering.of_cluster(settings) if live else answering.of_store(settings)


def _strings(paths: Sequence[_Path]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _asked(query: Query | None) -> Query:
    from whypending.explain import Query

    return query or Query()


def _told(answer: Answer) -> list[Finding]:
    for doubt in answer.doubts:
        logging.getLogger("whypending").warning("%s", doubt)
    return answer.findings
