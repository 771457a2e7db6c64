"""Serves `/metrics`, `/healthz` and `/readyz`."""

import logging
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from whypending.model.errors import ConfigError
from whypending.model.settings.monitoring import MetricsSettings
from whypending.model.text import printable
from whypending.telemetry.vitals import Vitals

log = logging.getLogger(__name__)

_TEXT = "text/plain; charset=utf-8"


@contextmanager
def monitored(settings: MetricsSettings) -> Iterator[Vitals]:
    """Vitals for the process to fill in. They are served during the block if `listen` is set."""
    vitals = Vitals(settings.stall_seconds)
    if not settings.listen:
        yield vitals
        return
    try:
        server = _Server(_parse(settings.listen), vitals)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigError(
            f"Cannot listen on {settings.listen}: {cause}. Choose another --metrics-listen."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="metrics", daemon=True).start()
        log.info("Serving /metrics, /healthz and /readyz on %s port %d", *server.server_address[:2])
        try:
            yield vitals
        finally:
            server.shutdown()


def _parse(address: str) -> tuple[str, int]:
    """As with `--listen`, a missing host means loopback."""
    address = address.strip()
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        if parts.port is not None and not parts.path:
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise ConfigError(f"Cannot listen on {address!r}. Write --metrics-listen HOST:PORT, as in 0.0.0.0:9090.")


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], vitals: Vitals) -> None:
        from prometheus_client import CollectorRegistry, ProcessCollector

        from whypending.telemetry.metrics import VitalsCollector

        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.vitals = vitals
        self.registry = CollectorRegistry()
        self.registry.register(VitalsCollector(vitals))
        ProcessCollector(registry=self.registry)
        super().__init__(address, _Handler)

    def handle_error(self, *_: object) -> None:
        log.debug("A request for metrics failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        from prometheus_client.exposition import choose_encoder

        match self.path.partition("?")[0]:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._answer(HTTPStatus.OK, encode(self.server.registry), content_type)
            case "/healthz":
                self._judge(self.server.vitals.stalls())
            case "/readyz":
                self._judge(self.server.vitals.obstacles())
            case _:
                self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")

    def _judge(self, problems: list[str]) -> None:
        body = "".join(f"{printable(line)}\n" for line in problems or ["ok"])
        self._answer(HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK, body.encode())

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = _TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Probes come every few seconds, and are not news."""
