"""A cluster's address and credentials, which is all that the `kubernetes` client is used for."""

import base64
import logging
import os
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from whypending.ingest.redaction import redact
from whypending.ingest.watching.targets import Target, read_kubeconfig
from whypending.model.errors import ClusterError, ConfigError

_LOOPBACK = "localhost,127.0.0.0/8,::1"
# Many threads that import one package at once can find it half made.
_IMPORTING = threading.Lock()
_FAILURES: ContextVar[list[str] | None] = ContextVar("plugin failures", default=None)


@dataclass(frozen=True)
class Access:
    """One reading of the kubeconfig."""

    server: SplitResult
    tls: ssl.SSLContext | None
    tls_name: str | None
    proxy: SplitResult | None
    configuration: Any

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

    def current(self) -> tuple[Access, str | None]:
        """The access, and the value for the Authorization header."""
        with self._lock:
            self._access = self._access or _load(self._target)
            # Renews a token that states its expiry.
            # If that fails, the old one serves until a 401, and then the failure is reported.
            with _plugin_failures():
                token = self._access.configuration.auth_settings().get("BearerToken", {}).get("value")
            return self._access, token and token.strip()

    def discard(self, refused: Access) -> None:
        """The client never renews a token after a 401, so the next request reads everything afresh."""
        with self._lock:
            if self._access is refused:
                self._access = None


def _load(target: Target) -> Access:
    with _IMPORTING:
        from kubernetes.client import Configuration, rest
        from kubernetes.config import ConfigException, load_incluster_config

    configuration = Configuration()
    try:
        if target.kubeconfig is None:
            load_incluster_config(configuration)
        else:
            _load_kubeconfig(target.kubeconfig, target.context, configuration)
        server = urlsplit(
            configuration.host if "://" in configuration.host else f"https://{configuration.host}"
        )
        if server.scheme not in ("http", "https") or not server.hostname or server.port == 0:
            raise ValueError("its server is not a URL")
        tls = _tls_context(configuration) if server.scheme == "https" else None
    except (ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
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
    return Access(server, tls, configuration.tls_server_name, proxy, configuration)


def _load_kubeconfig(files: str, context: str | None, configuration: Any) -> None:
    from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader

    # The client's own merger refuses an empty file and any encoding but the locale's; kubectl does not.
    merged: dict[str, list[Any]] = {"clusters": [], "contexts": [], "users": []}
    for file in files.split(os.pathsep):
        config = read_kubeconfig(file)
        for section, entries in merged.items():
            known = {entry["name"] for entry in entries}
            new = (entry for entry in config.get(section) or () if entry["name"] not in known)
            entries.extend(ConfigNode(section, entry, file) for entry in new)
    root = ConfigNode("kubeconfig", merged, files.split(os.pathsep)[0])
    configuration.host = ""
    with _plugin_failures() as failures:
        KubeConfigLoader(root, active_context=context, config_base_path=None).load_and_set(configuration)
    if failures:
        raise ClusterError(
            f"The credential plugin of the context {context!r} failed: {_one_line(failures[0])}. "
            "Install it or log in again, until `kubectl get pods` works."
        )


def _divert(record: logging.LogRecord) -> bool:
    failures = _FAILURES.get()
    if failures is None or record.module != "kube_config":
        return True
    failures.append(record.getMessage())
    return False


@contextmanager
def _plugin_failures() -> Iterator[list[str]]:
    """The client only logs a plugin's failure, on the root logger, and goes on as nobody."""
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
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Python 3.13's strict mode refuses the authorities of many older clusters, which kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not configuration.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context
