"""The listening socket and its TLS context."""

import ipaddress
import socket
import ssl
from urllib.parse import urlsplit

from whypending.model.errors import ConfigError
from whypending.model.settings.endpoint import DEFAULT_PORT, EndpointSettings

_LOOPBACK = "127.0.0.1"


def listen(address: str | None) -> socket.socket:
    """Bind exactly `address`; without one, the default loopback port or, if that is taken, a free one."""
    if not address:
        try:
            return socket.create_server((_LOOPBACK, DEFAULT_PORT))
        except OSError:
            address = f"{_LOOPBACK}:0"
    host, port = _parse(address)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {address}: {cause}. Choose another --listen HOST:PORT."
        ) from None


def _parse(address: str) -> tuple[str, int]:
    """A missing host means loopback: opening the endpoint to the network has to be spelt out."""
    address = address.strip()
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        if parts.path or parts.query or parts.username:
            raise ValueError(address)
        return parts.hostname or _LOOPBACK, DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise ConfigError(f"Cannot listen on {address!r}. Write HOST:PORT, as in 127.0.0.1:5432.") from None


def local_address(listener: socket.socket) -> tuple[str, int]:
    """Where a client on this machine finds the listener."""
    host, port = listener.getsockname()[:2]
    return {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(host, host), port


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def tls_context(settings: EndpointSettings) -> ssl.SSLContext | None:
    """The context for the configured certificate, if there is one."""
    if not settings.cert_file:
        if settings.key_file:
            raise ConfigError("sql.key_file is set without sql.cert_file. Set both, or neither.")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["postgresql"])
    try:
        # The empty pass phrase keeps OpenSSL from prompting for one.
        context.load_cert_chain(settings.cert_file, settings.key_file or None, password="")
    except OSError as error:
        raise ConfigError(
            f"Cannot load sql.cert_file and sql.key_file: {error.strerror}. "
            "They must name a PEM certificate and its unencrypted key."
        ) from None
    return context
