"""Tokens for SASL OAUTHBEARER: from a file that something else renews, or by client credentials."""

import base64
import json
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from kafka.net.sasl.oauth import AbstractTokenProvider

from whypending.model.errors import KafkaError
from whypending.model.settings.kafka import KafkaSettings


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Asked at each new connection."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._token = ""
        self._renew_at = 0.0

    def extensions(self) -> dict[str, str]:
        return self._settings.oauth_extensions

    def token(self) -> str:
        if path := self._settings.oauth_token_file:
            try:
                return Path(path).expanduser().read_text(encoding="utf-8-sig").strip()
            except (OSError, ValueError):
                raise KafkaError(f"Cannot read a token from {path}. Check kafka.oauth_token_file.") from None
        if not self._token or time.monotonic() > self._renew_at:
            self._renew()
        return self._token

    def _renew(self) -> None:
        settings = self._settings
        form = {"grant_type": "client_credentials"} | (
            {"scope": settings.oauth_scope} if settings.oauth_scope else {}
        )
        client = f"{quote_plus(settings.username or '')}:{quote_plus(settings.password or '')}"
        try:
            request = urllib.request.Request(settings.oauth_token_url or "", urlencode(form).encode())
            request.add_unredirected_header(
                "Authorization", f"Basic {base64.b64encode(client.encode()).decode()}"
            )
            with urllib.request.urlopen(request, timeout=settings.timeout_seconds) as response:
                grant = json.load(response)
            self._token = str(grant["access_token"])
            self._renew_at = time.monotonic() + float(grant.get("expires_in", 300)) / 2
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = getattr(error, "reason", "not a token response")
            raise KafkaError(
                f"Cannot get an OAuth token ({cause}). Check kafka.oauth_token_url, username and password."
            ) from None
