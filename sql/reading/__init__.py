"""Read-only SQL with the same answers from a free file, a running writer or a remote endpoint."""

from whypending.sql.reading.local import reader_on
from whypending.sql.reading.opening import open_reader
from whypending.sql.reading.results import Reader, Result

__all__ = ["Reader", "Result", "open_reader", "reader_on"]
