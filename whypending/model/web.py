"""One HTTP POST, for the report's webhook and for Kafka's OAuth tokens."""

import ssl
from typing import Any

import requests
from requests.adapters import HTTPAdapter


class _SystemTrust(HTTPAdapter):
    """By itself, requests trusts neither this machine's certificate authorities nor `SSL_CERT_FILE`."""

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


def post(url: str, **options: Any) -> requests.Response:
    """With no retry. No redirect is followed: it would turn the POST into a GET, which only seems to work."""
    with requests.Session() as session:
        session.mount("https://", _SystemTrust())
        return session.post(url, headers={"User-Agent": "whypending"}, allow_redirects=False, **options)


def cause_of(error: BaseException) -> str:
    """What went wrong, in a few words. The library's own message holds the URL, which may be a secret."""
    if isinstance(error, requests.Timeout):
        return "it took too long"
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or "it gave no HTTP answer"
