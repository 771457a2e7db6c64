"""Read-only SQL with the same answers from a free file, a running writer or a remote endpoint."""

from whypending.sql.client.local import reader_on
from whypending.sql.client.opening import open_reader
from whypending.sql.client.results import Reader, Result

__all__ = ["Reader", "Result", "open_reader", "reader_on"]
