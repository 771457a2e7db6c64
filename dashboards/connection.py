"""A Grafana client whose every failure is a `GrafanaError` that says what to do."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from grafana_client import GrafanaApi
from grafana_client.client import GrafanaException, GrafanaTimeoutError

from whypending.dashboards.documents import Document
from whypending.model.errors import ConfigError, GrafanaError
from whypending.model.settings.grafana import GrafanaSettings
from whypending.model.text import printable

_TIMEOUT_SECONDS = 30
_LONGEST_REASON = 200
_REMEDIES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "Set WHYPENDING_GRAFANA_TOKEN to a service account's token that is still valid.",
    HTTPStatus.FORBIDDEN: "Give the token's service account the Admin role.",
}
# Recognised by the message, because Grafana sends these with any of the statuses 400, 403 and 409.
_PROVISIONED = re.compile("read-only data source|provisioned dashboard|provenance")
_KEEP_TO_FILES = "It was provisioned in another way. Update it with `dashboards export`, or remove it first."


class RefusedError(GrafanaError):
    """Grafana answered with an error."""

    def __init__(self, what: str, status: int, reason: str) -> None:
        remedy = _REMEDIES.get(status, "See Grafana's log, then push again.")
        if _PROVISIONED.search(reason):
            remedy = _KEEP_TO_FILES
        super().__init__(f"Grafana refused to {what} ({status}: {reason}).\n{remedy}")
        self.status = status
        self.reason = reason


class Grafana:
    def __init__(self, api: Any, url: str) -> None:
        self.api = api
        self.url = url

    def ask(self, what: str, method: Callable[..., Any], *arguments: object, **options: object) -> Document:
        """Call one of `api`'s methods. `what` completes "Grafana refused to"."""
        try:
            answer = method(*arguments, **options)
        except GrafanaTimeoutError:
            raise GrafanaError(f"{self.url} did not answer in time. Check --grafana-url.") from None
        except GrafanaException as error:
            reason = error.response.get("message") if isinstance(error.response, dict) else None
            reason = printable(str(reason or "no reason given"))[:_LONGEST_REASON]
            raise RefusedError(what, error.status_code, reason) from None
        except ValueError:
            answer = None
        except OSError as error:
            raise GrafanaError(f"Cannot reach Grafana at {self.url}: {_trouble(error)}") from None
        if not isinstance(answer, dict):
            raise self.not_grafana()
        return answer

    def find(self, what: str, method: Callable[[str], Any], uid: str) -> Document | None:
        try:
            return self.ask(f"read {what}", method, uid)
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def not_grafana(self) -> GrafanaError:
        return GrafanaError(
            f"{self.url} does not answer as Grafana does.\n"
            "Give --grafana-url its root address, and not a dashboard's or a login proxy's."
        )


@contextmanager
def connect(settings: GrafanaSettings) -> Iterator[Grafana]:
    url = _checked_url(settings.url)
    api = GrafanaApi(
        _checked_token(settings.token), verify=_authorities(settings.ca_file), timeout=_TIMEOUT_SECONDS
    )
    # `from_url` breaks a sub-path and an IPv6 address.
    api.client.url = f"{url}/api"
    grafana = Grafana(api, url)
    with api.client.s:
        try:
            # Every managed Grafana serves this route, and it tries the token too.
            about = grafana.ask("answer", api.client.GET, "/frontend/settings")
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                raise grafana.not_grafana() from None
            raise
        if "buildInfo" not in about:
            raise grafana.not_grafana()
        yield grafana


def _checked_url(url: str | None) -> str:
    if not url:
        raise ConfigError("No Grafana is named. Pass --grafana-url, or set WHYPENDING_GRAFANA_URL.")
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or re.search(r"[@?#\s]", url):
        raise ConfigError("Grafana's URL must read http(s)://HOST:PORT, with no user. Correct --grafana-url.")
    return url


def _checked_token(token: str | None) -> str:
    token = (token or "").strip()
    if not re.fullmatch("[!-~]+", token):
        problem = "holds a space or a stray character" if token else "is not set"
        raise ConfigError(f"Grafana's token {problem}. Set WHYPENDING_GRAFANA_TOKEN to a service account's.")
    return token


def _authorities(ca_file: str | None) -> str | bool:
    if ca_file and not Path(ca_file).is_file():
        raise ConfigError(f"There is no file {ca_file}. Correct grafana.ca_file.")
    return ca_file or True


def _trouble(error: OSError) -> str:
    """A short cause. The library's own message is several lines of nested exceptions."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted. Name its authority in grafana.ca_file."
    cause = re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error))
    return f"{cause[1] if cause else type(error).__name__}. Check --grafana-url."
