"""Whether a Grafana answers, and whether its token can manage data sources."""

import json
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from whypending.model.errors import GrafanaError
from whypending.model.settings.grafana import GrafanaSettings

_TIMEOUT_SECONDS = 10
_MOST_BYTES = 2**20
_REFUSALS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "refuses the token. Set WHYPENDING_GRAFANA_TOKEN to a service account's token.",
    HTTPStatus.FORBIDDEN: "lets the token read no data sources. Give its service account the Admin role.",
}


def check_grafana(settings: GrafanaSettings) -> str:
    """Returns Grafana's version. Raises `GrafanaError`."""
    url = (settings.url or "").strip().rstrip("/")
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise GrafanaError(
            "Grafana's URL must read http(s)://HOST:PORT, with no user. Correct --grafana-url."
        )
    health = _get(url, "/api/health", None)
    if not isinstance(health, dict) or "database" not in health:
        raise GrafanaError(f"{url} does not answer as Grafana does. Check --grafana-url.")
    if settings.token:
        _get(url, "/api/datasources", settings.token.strip())
    return str(health.get("version", "of unknown version"))[:40]


def _get(url: str, path: str, token: str | None) -> Any:
    try:
        request = urllib.request.Request(url + path)
        if token:
            # A redirect usually leads to a login page, which is no place to take the token.
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            body = response.read(_MOST_BYTES)
    except urllib.error.HTTPError as error:
        other = f"answers {path} with status {error.code}. Check --grafana-url and Grafana's log."
        raise GrafanaError(f"Grafana at {url} {_REFUSALS.get(error.code, other)}") from None
    except (OSError, HTTPException, ValueError) as error:
        # A ValueError's own words could repeat the token.
        cause = getattr(error, "reason", None) or type(error).__name__
        raise GrafanaError(f"Cannot reach Grafana at {url}: {cause}. Check --grafana-url.") from None
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
