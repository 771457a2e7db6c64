"""A small store with an endpoint, and a client that speaks the protocol message by message."""

import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
from pygwire import messages

from whypending.model.settings.endpoint import EndpointSettings
from whypending.sql.server import Endpoint

PASSWORD = "correct horse, é"
ENDLESS = "SELECT sum(hash(i)) FROM range(1000000000000) t(i)"
TABLES = """
    CREATE SCHEMA IF NOT EXISTS hot;
    CREATE TABLE hot.samples (pod VARCHAR NOT NULL, gpus INTEGER, seen_at TIMESTAMPTZ, classes VARCHAR[]);
    INSERT INTO hot.samples VALUES
        ('trainer-0', 8, '2026-11-16 10:00:00Z', ['stockout', 'quota']), ('web-0', NULL, NULL, []);
    CREATE VIEW samples AS FROM hot.samples;
    COMMENT ON COLUMN samples.gpus IS 'Whole devices';
    CREATE SEQUENCE sample_numbers;
"""


@contextmanager
def serving(connection, db_path, requests=None, **settings):
    settings = EndpointSettings(**{"listen": "127.0.0.1:0", "password": PASSWORD, **settings})
    with Endpoint(connection, settings, str(db_path), requests or {}) as endpoint:
        yield endpoint


def connect(endpoint, **options):
    return psycopg.connect(endpoint.url, **{"password": endpoint.password, "autocommit": True, **options})


class RawClient:
    def __init__(self, connected):
        self.socket = connected
        self.socket.settimeout(10)

    @classmethod
    @contextmanager
    def before_login(cls, endpoint):
        url = urlsplit(endpoint.url)
        with socket.create_connection((url.hostname, url.port)) as connected:
            yield cls(connected)

    @classmethod
    @contextmanager
    def logged_in(cls, endpoint):
        with (
            connect(endpoint) as login,
            socket.fromfd(login.fileno(), socket.AF_INET, socket.SOCK_STREAM) as own,
        ):
            yield cls(own)

    def send(self, *sent):
        self.socket.sendall(b"".join(each if isinstance(each, bytes) else each.to_wire() for each in sent))

    def receive(self, until="Z"):
        """Pairs of letter and payload, up to a message with one of these letters or the end of the stream."""
        replies = []
        while letter := self._read(1).decode():
            replies.append((letter, self._read(int.from_bytes(self._read(4)) - 4)))
            if letter in until:
                break
        return replies

    def _read(self, size):
        received = b""
        try:
            while len(received) < size and (chunk := self.socket.recv(size - len(received))):
                received += chunk
        except ConnectionResetError:
            pass
        return received


def letters(replies):
    return "".join(letter for letter, _ in replies)


def error_in(replies):
    [payload] = [payload for letter, payload in replies if letter == "E"]
    return messages.ErrorResponse.decode(memoryview(payload)).fields
