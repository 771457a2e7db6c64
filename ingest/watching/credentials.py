"""A cluster's address and credentials, which is all that the `kubernetes` client is used for."""

import base64
import logging
import os
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

from whypending.ingest.redaction import redact
from whypending.ingest.tls import client_context
from whypending.ingest.watching.kubeconfigs import read_kubeconfig
from whypending.ingest.watching.targets import Target
from whypending.model.errors import ClusterError, ConfigError, WhypendingError

Headers = list[tuple[str, str]]

# Within five minutes of a token's expiry, the client would run the plugin again for every request.
_RENEWAL_SECONDS = 30
_LOOPBACK = "localhost,127.0.0.0/8,::1"
# Threads that import the same package at once can see it partly initialised.
_IMPORTING = threading.Lock()
_FAILURES: ContextVar[list[str] | None] = ContextVar("plugin failures", default=None)


@dataclass(frozen=True)
class Access:
    """The address and credentials from one read of the kubeconfig."""

    server: SplitResult
    tls: ssl.SSLContext | None
    tls_name: str | None
    proxy: SplitResult | None
    impersonation: Headers
    configuration: Any

    @property
    def address(self) -> str:
        """The server's host and port, without any password."""
        return self.server.netloc.rpartition("@")[2]

    def proxy_headers(self) -> dict[str, str]:
        if not self.proxy or not self.proxy.username:
            return {}
        pair = unquote(f"{self.proxy.username}:{self.proxy.password or ''}")
        return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


class Credentials:
    """Shared by a cluster's threads, so that a credential plugin runs once for all of them."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._lock = threading.Lock()
        self._access: Access | None = None
        self._renew_at = 0.0

    def current(self) -> tuple[Access, Headers]:
        """The current access, and the authentication headers to send with it."""
        with self._lock:
            if self._access is None:
                self._access = _load(self._target)
                self._renew_at = time.monotonic() + _RENEWAL_SECONDS
            elif time.monotonic() > self._renew_at:
                # Renews a token that states its expiry.
                # If that fails, the old one serves until a 401, and then the failure is reported.
                with _plugin_failures(), suppress(Exception):
                    self._access.configuration.auth_settings()
                self._renew_at = time.monotonic() + _RENEWAL_SECONDS
            access = self._access
            token = access.configuration.api_key.get("BearerToken")
        # As with kubectl, a token never travels in the clear.
        login = [("Authorization", token.strip())] if token and access.tls else []
        return access, login + access.impersonation

    def discard(self, refused: Access) -> None:
        """The client never renews a token after a 401, so the next request reads everything afresh."""
        with self._lock:
            if self._access is refused:
                self._access = None


def _load(target: Target) -> Access:
    with _IMPORTING:
        from kubernetes.client import Configuration, rest
        from kubernetes.config import load_incluster_config

    configuration = Configuration()
    impersonation: Headers = []
    try:
        if target.kubeconfig is None:
            load_incluster_config(configuration)
        else:
            files = target.kubeconfig.split(os.pathsep)
            impersonation = _load_kubeconfig(files, target.context or "", configuration)
        server = urlsplit(
            configuration.host if "://" in configuration.host else f"https://{configuration.host}"
        )
        if server.scheme not in ("http", "https") or not server.hostname or server.port == 0:
            raise ValueError("its server is not a URL")
        tls = _tls_context(configuration) if server.scheme == "https" else None
    except WhypendingError:
        raise
    except Exception as error:
        # The client checks little, and passes on whatever its OIDC and HTTP libraries raise.
        cause = _one_line(str(error))
        if target.kubeconfig is None:
            raise ConfigError(f"Cannot use the pod's service account: {cause}. Mount its token.") from None
        raise ConfigError(
            f"Cannot use the context {target.context!r}: {cause}. Mend it in the kubeconfig."
        ) from None
    proxy = None
    exempt = f"{configuration.no_proxy or ''},{_LOOPBACK if configuration._proxy_from_env else ''}"
    if configuration.proxy and not rest.should_bypass_proxies(server.geturl(), exempt):
        proxy = urlsplit(
            configuration.proxy if "://" in configuration.proxy else f"http://{configuration.proxy}"
        )
        if proxy.scheme != "http":
            raise ConfigError(f"{target.name}: a {proxy.scheme} proxy is not supported. Use an http:// one.")
    return Access(server, tls, configuration.tls_server_name, proxy, impersonation, configuration)


def _load_kubeconfig(files: list[str], context: str, configuration: Any) -> Headers:
    """Fills in the client's configuration. Returns any extra headers that the context's user needs."""
    from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader

    config = read_kubeconfig(files)
    nodes = {
        f"{key}s": [
            ConfigNode(key, {"name": name, key: body}, file) for name, (file, body) in entries.items()
        ]
        for key, entries in config.sections().items()
    }
    root = ConfigNode("kubeconfig", nodes, files[0])
    configuration.host = ""
    with _plugin_failures() as failures:
        KubeConfigLoader(root, active_context=context, config_base_path=None).load_and_set(configuration)
    if failures:
        # On a terminal the plugin prints its own error, and the client then fails because it captured none.
        cause = "see its message above" if "'NoneType' object" in failures[0] else _one_line(failures[0])
        raise ClusterError(
            f"The credential plugin of the context {context!r} failed: {cause}. "
            "Install it or log in again, until `kubectl get pods` works."
        )
    user = config.users.get(config.contexts[context].body.get("user", ""))
    return _impersonation(user.body) if user else []


def _impersonation(user: dict[str, Any]) -> Headers:
    """Headers for the kubeconfig's `as`.

    The client ignores it, and would use the logged-in user's own rights.
    """
    if "as" not in user:
        return []
    headers = [("User", user["as"]), *(("Group", group) for group in user.get("as-groups", ()))]
    if "as-uid" in user:
        headers.append(("Uid", user["as-uid"]))
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return [(f"Impersonate-{name}", str(value)) for name, value in headers]


def _divert(record: logging.LogRecord) -> bool:
    failures = _FAILURES.get()
    if failures is None or record.module != "kube_config":
        return True
    failures.append(record.getMessage())
    return False


@contextmanager
def _plugin_failures() -> Iterator[list[str]]:
    """Catches a credential plugin's failure, which the client only logs before it carries on anonymously."""
    logging.root.addFilter(_divert)
    failures: list[str] = []
    token = _FAILURES.set(failures)
    try:
        yield failures
    finally:
        _FAILURES.reset(token)


def _one_line(text: str) -> str:
    return " ".join(redact(text).split())[:300].rstrip(".")


def _tls_context(configuration: Any) -> ssl.SSLContext:
    context = client_context(configuration.ssl_ca_cert)
    if not configuration.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context
