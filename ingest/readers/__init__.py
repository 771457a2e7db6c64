"""Reads files, archives and pastes into the same records that watchers emit.

Formats are detected by content.
"""

from whypending.ingest.readers.inputs import read_inputs, read_text
from whypending.ingest.readers.reading import UNNAMED_CLUSTER
from whypending.ingest.readers.tally import ImportResult, Tally

__all__ = ["UNNAMED_CLUSTER", "ImportResult", "Tally", "read_inputs", "read_text"]
