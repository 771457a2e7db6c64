"""Options that commands such as `explain` and `status` share: what to ask about, and which source to read."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec.structs import replace

from whypending import api
from whypending.cli import options, values
from whypending.model.errors import ClusterError, InputError, StoreError

if TYPE_CHECKING:
    from whypending.answering import Source

log = logging.getLogger(__name__)

T = TypeVar("T")

# kubectl's ways to name an object. No namespace is likely to be called one of these.
_KINDS = {
    "pod",
    "po",
    "job",
    "job.batch",
    "jobset",
    "mpijob",
    "raycluster",
    "deployment",
    "deploy",
    "statefulset",
}
_UNLISTED = "Kinds that you may not list were left out; `whypending doctor` names them."


@dataclass(frozen=True)
class Question:
    query: "api.Query"
    files: tuple[str, ...]
    is_live: bool
    # These describe the files or the live cluster.
    cluster: str | None
    provider: str | None
    now: datetime | None


narrowing = options.together(
    click.option("--team", type=values.NAME, help="Only this team."),
    click.option("--pool", type=values.NAME, help="Only this node pool, and what waits for it."),
    click.option("--since", type=values.SINCE, help="Include problems that ended since: 2h, or a time."),
)


def pass_question(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Adds the shared options, and passes the settings and a `Question` as the first arguments."""

    @click.argument("target", metavar="[NAMESPACE/NAME]", nargs=-1, type=values.NAME)
    @click.option("-n", "--namespace", type=values.NAME, help="Only this namespace.")
    @click.option("-A", "--all-namespaces", is_flag=True, help="As a kubectl plugin, use all namespaces.")
    @click.option("--cluster", type=values.NAME, help="Only this cluster. With -f or --context, its name.")
    @click.option("--incident", type=values.NAME, metavar="ID", help="Only this incident.")
    @click.option(
        "-f",
        "--file",
        "files",
        metavar="FILE",
        multiple=True,
        help="Read this file and not the store; - is standard input.",
    )
    @options.now
    @options.contexts
    @options.kubeconfig
    @click.option(
        "--provider", type=values.PROVIDER, help="With -f or --context, override the detected provider."
    )
    @options.join_deadline
    @options.reading
    @options.pass_settings
    @functools.wraps(command)
    def wrapper(
        settings: api.Settings,
        target: tuple[str, ...],
        namespace: str | None,
        all_namespaces: bool,
        cluster: str | None,
        incident: str | None,
        files: tuple[str, ...],
        now: datetime | None,
        provider: str | None,
        **own: Any,
    ) -> int | None:
        is_live = reads_a_cluster(files, now)
        name = _name_in(target)
        if is_live and _is_plugin() and not (namespace or all_namespaces or incident or "/" in (name or "")):
            namespace = context_namespace(settings)
        query = api.Query(
            target=name,
            namespace=namespace,
            cluster=None if files or is_live else cluster,
            incident=incident,
        )
        return command(settings, Question(query, files, is_live, cluster, provider, now), **own)

    return wrapper


def _name_in(words: tuple[str, ...]) -> str | None:
    """The name without its kind, which kubectl takes as `pod NAME` or as `pod/NAME`."""
    match words:
        case ():
            return None
        case (word,):
            kind, _, name = word.partition("/")
            return name if name and kind in _KINDS else word
        case (kind, name) if kind.lower().removesuffix("s") in _KINDS:
            return name
    raise click.UsageError("Give one name: NAME, NAMESPACE/NAME or, as for kubectl, pod NAME.")


def ask(
    question: Question, settings: api.Settings, put: Callable[["Source"], T], *, needs_findings: bool = True
) -> T:
    """Puts a question to the source that the options name."""
    from whypending import answering

    def look(own: api.Settings) -> T:
        with answering.of_cluster(own) as source:
            return put(source)

    if question.is_live:
        return ask_live(question, settings, look)
    query, files = question.query if needs_findings else None, question.files
    about = {"cluster": question.cluster, "provider": question.provider}
    opening = (
        answering.of_files(files, query, settings, now=question.now, **about)
        if files
        else answering.of_store(settings)
    )
    try:
        with opening as source:
            return put(source)
    except StoreError as error:
        if files or not needs_findings or settings.endpoint or Path(settings.db).exists():
            raise
        raise StoreError(f"{error}\nTo read a pipe instead, pass `-f -`.") from None


def context_namespace(settings: api.Settings) -> str:
    from whypending.ingest.watching.targets import find_targets

    return find_targets(settings)[0].namespace


def ask_live(question: Question, settings: api.Settings, ask: Callable[[api.Settings], T]) -> T:
    """Reads the whole cluster, or if that is forbidden, the namespace that the question names.

    The snapshot itself falls back only to the context's namespace, where the user may have no rights either.
    """
    from whypending.explain.load.selecting import target_of

    watch = settings.watch
    watch = replace(
        watch, cluster=question.cluster or watch.cluster, provider=question.provider or watch.provider
    )
    namespace, _ = target_of(question.query)
    try:
        try:
            return ask(replace(settings, watch=watch))
        except (ClusterError, InputError):
            if namespace is None:
                raise
        return ask(replace(settings, watch=replace(watch, namespaces=(namespace,))))
    except InputError as error:
        raise InputError(f"{error}\n{_UNLISTED}") from None


def _is_plugin() -> bool:
    return bool(click.get_current_context().obj)


def reads_a_cluster(files: tuple[str, ...], now: datetime | None, flag: str = "-f") -> bool:
    flags = options.given()
    live = "watch.contexts" in flags or "watch.kubeconfig" in flags
    if files and live:
        raise click.UsageError(f"{flag} reads files alone, and --context a cluster alone. Pass one of them.")
    live = live or (_is_plugin() and not (files or "db" in flags or "endpoint" in flags))
    if now and not files:
        log.warning("--now applies only to %s. A store or a cluster has its own clock.", flag)
    if "analysis.join_deadline_seconds" in flags and not (files or live):
        log.warning("--join-deadline does not change a store's findings. `whypending rebuild` takes it too.")
    return live
