"""A read-only PostgreSQL wire endpoint inside the process that holds the store."""

from whypending.sql.server.requesting import request_writer
from whypending.sql.server.server import Endpoint

__all__ = ["Endpoint", "request_writer"]
