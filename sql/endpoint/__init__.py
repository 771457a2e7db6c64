"""A read-only PostgreSQL wire endpoint inside the process that holds the store."""

from whypending.sql.endpoint.requesting import request_writer
from whypending.sql.endpoint.server import Endpoint

__all__ = ["Endpoint", "request_writer"]
