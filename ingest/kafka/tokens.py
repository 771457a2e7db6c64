"""Tokens for SASL OAUTHBEARER: from a file that something else renews, or by client credentials."""

import time
from pathlib import Path
from urllib.parse import quote_plus

from kafka.net.sasl.oauth import AbstractTokenProvider

from whypending.model import user_files
from whypending.model.errors import KafkaError
from whypending.model.settings.kafka import KafkaSettings


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """kafka-python asks for the token each time that it opens a connection."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._token = ""
        self._renew_at = 0.0

    def extensions(self) -> dict[str, str]:
        return self._settings.oauth_extensions

    def token(self) -> str:
        if path := self._settings.oauth_token_file:
            try:
                return user_files.text_of(Path(path).expanduser().read_bytes()).strip()
            except (OSError, ValueError):
                raise KafkaError(f"Cannot read a token from {path}. Check kafka.oauth_token_file.") from None
        if not self._token or time.monotonic() > self._renew_at:
            self._renew()
        return self._token

    def _renew(self) -> None:
        from whypending.model import web

        settings = self._settings
        try:
            # requests-oauthlib refuses http://, which an issuer inside the cluster may use.
            response = web.post(
                settings.oauth_token_url or "",
                data={"grant_type": "client_credentials", "scope": settings.oauth_scope or None},
                auth=(quote_plus(settings.username or ""), quote_plus(settings.password or "")),
                timeout=settings.timeout_seconds,
            )
        except (OSError, ValueError) as error:
            raise _no_token(web.cause_of(error)) from None
        if not response.ok:
            raise _no_token(response.reason)
        try:
            grant = response.json()
            self._token = str(grant["access_token"])
            self._renew_at = time.monotonic() + float(grant.get("expires_in", 300)) / 2
        except (ValueError, KeyError, TypeError):
            raise _no_token("not a token response") from None


def _no_token(cause: str) -> KafkaError:
    return KafkaError(
        f"Cannot get an OAuth token ({cause}). Check kafka.oauth_token_url, username and password."
    )
