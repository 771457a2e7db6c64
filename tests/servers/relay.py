"""A TCP relay between two loopback ports, which can go silent or drop its connections."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Use as a context manager, and connect to `port`."""

    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._silenced = set()
        self._refusing = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self._close(self._listener)

    def silence(self):
        """The connections open now stay open and carry nothing more. New ones work."""
        self._silenced.update(self._sockets)

    def cut(self):
        """Drops every connection, and each new one, until `mend`."""
        self._refusing = True
        for connection in list(self._sockets):
            self._close(connection)

    def mend(self):
        self._refusing = False

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.close()
            return
        self._sockets += [client, server]
        for source, target in ((client, server), (server, client)):
            threading.Thread(target=self._pump, args=(source, target), daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            while not self._refusing and (data := source.recv(65536)):
                if source not in self._silenced:
                    target.sendall(data)
        if source not in self._silenced:
            self._close(source)
            self._close(target)

    @staticmethod
    def _close(connection):
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()
