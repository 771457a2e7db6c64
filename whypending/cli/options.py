"""Options that several commands share. Most stand for a setting, and reach the command in `Settings`."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from whypending.cli import console, values
from whypending.model.settings import Settings, keys
from whypending.model.settings.loading import load_settings
from whypending.model.settings.monitoring import LogSettings

F = TypeVar("F", bound=Callable[..., Any])

_GIVEN = "whypending.given"
_CONFIG = "config"


def given() -> dict[str, Any]:
    """The settings that flags have set, by dotted key."""
    flags: dict[str, Any] = click.get_current_context().meta.setdefault(_GIVEN, {})
    return flags


def setting(flag: str, key: str, *, short: str | None = None, **attributes: Any) -> Callable[[F], F]:
    """An option that overrides the setting `key`."""

    def remember(_context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value is None or value == ():
            return
        if value == "":
            raise click.BadParameter("it is empty.")
        path = tuple(key.split("."))
        try:
            types = dict(keys.leaves(Settings))
            given()[key] = keys.convert(path[-1], value, types[path]) if path in types else value
        except ValueError as error:
            raise click.BadParameter(f"{error}.") from None

    return click.option(*filter(None, (short, flag)), expose_value=False, callback=remember, **attributes)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


general = together(
    setting("--config", _CONFIG, metavar="FILE", help="Settings file.  [default: whypending.toml]"),
    setting(
        "--log-format",
        "log.format",
        type=click.Choice(["text", "json"]),
        help="Format of the log on standard error.",
    ),
    setting(
        "--log-level",
        "log.level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        help="Lowest level to log.",
    ),
)
db = setting("--db", "db", metavar="PATH", help="The store.  [default: whypending.duckdb]")
reading = together(
    db, setting("--endpoint", "endpoint", metavar="URL", help="Read from a SQL endpoint in place of --db.")
)
kafka = setting("--kafka", "kafka.brokers", metavar="HOST:PORT", help="Brokers, separated by commas.")
topic = setting("--topic", "kafka.topic", metavar="NAME", help="Kafka topic.  [default: whypending]")
kubeconfig = setting("--kubeconfig", "watch.kubeconfig", metavar="FILE", help="Kubeconfig to use.")
contexts = setting(
    "--context",
    "watch.contexts",
    multiple=True,
    type=values.NAME,
    help="Kubeconfig context; may be repeated.",
)
clusters = together(
    contexts,
    kubeconfig,
    setting(
        "--cluster", "watch.cluster", type=values.NAME, help="The cluster's name.  [default: its context's]"
    ),
    setting("--provider", "watch.provider", type=values.PROVIDER, help="Override the detected provider."),
    setting(
        "--namespace",
        "watch.namespaces",
        short="-n",
        multiple=True,
        type=values.NAME,
        help="Only this namespace; may be repeated.",
    ),
)
cloud = setting(
    "--cloud",
    "watch.cloud",
    type=values.CLOUD,
    help="Ask this cloud's API why machines fail to launch or join.",
)
join_deadline = setting(
    "--join-deadline",
    "analysis.join_deadline_seconds",
    type=values.DEADLINE,
    metavar="DURATION",
    help="How long a new node may take to join: 90, 90s or 15m.  [default: 15m]",
)
listen = setting(
    "--listen",
    "sql.listen",
    metavar="HOST:PORT",
    help="Address of the SQL endpoint.  [default: 127.0.0.1:25432]",
)
metrics = setting(
    "--metrics-listen", "metrics.listen", metavar="HOST:PORT", help="Serve /metrics, /healthz and /readyz."
)
grafana = together(
    setting("--grafana-url", "grafana.url", metavar="URL", help="Grafana's address."),
    setting("--grafana-token", "grafana.token", metavar="TOKEN", help="Or set WHYPENDING_GRAFANA_TOKEN."),
)
now = click.option(
    "--now", type=values.TIME, help="When the files were taken, or `now`.  [default: their newest time]"
)


def pass_settings(command: Callable[..., Any], *, timestamps: bool = False) -> Callable[..., Any]:
    """Adds the general options, sets up logging, and passes the settings as the first argument."""

    @general
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        flags = dict(given())
        if "db" in flags and "endpoint" in flags:
            raise click.UsageError("--db and --endpoint both name a store. Pass one of them.")
        # Reading the settings can itself warn or fail.
        console.configure(LogSettings(format=flags.get("log.format", "text")), timestamps=timestamps)
        settings = load_settings(flags.pop(_CONFIG, None), flags)
        console.configure(settings.log, timestamps=timestamps)
        return command(settings, **arguments)

    return wrapper


pass_service_settings = functools.partial(pass_settings, timestamps=True)


def require_kafka(settings: Settings) -> None:
    if not settings.kafka.brokers:
        raise click.UsageError("No broker is named. Pass --kafka HOST:PORT, or use `run`, which needs none.")
