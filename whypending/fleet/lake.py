"""The Delta tables under one URL. Only this module uses `deltalake`."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

import polars as pl

from whypending.fleet.periods import Piece
from whypending.ingest.redaction import redact
from whypending.model.errors import ConfigError, StorageError, WhypendingError
from whypending.model.text import printable, sql_literal

if TYPE_CHECKING:
    from deltalake import DeltaTable

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
_CLOUD_VARIABLES = ("AWS_", "GOOGLE_", "AZURE_")
# The next publication or merge is the retry. By default `deltalake` would go on for three minutes.
_PATIENCE = {"max_retries": "2", "retry_timeout": "30s"}
# Today's files are replaced every minute, so the old ones must not stay for Delta's usual week.
_PROPERTIES = {
    "delta.deletedFileRetentionDuration": "interval 2 hours",
    "delta.logRetentionDuration": "interval 24 hours",
    "delta.checkpointInterval": "10",
}
# Colours, and what would bury the cause: long paths, a URL's query, and the markup of a reply.
_NOISE = re.compile(
    r"\x1b\[[0-9;]*m|↳| for path \S+(?=:)|(?<=[\w\]])/\S{60,}|\?\S+=\S+|<\?xml.*?>|<Resource>.*", re.S
)


class Stored(NamedTuple):
    """A piece as it is in storage. `digest` is None if its files disagree, as after another tool's write."""

    digest: int | None
    written_at_ms: int


def is_url(place: str) -> bool:
    return "://" in place


def cloud_variables() -> dict[str, str]:
    """As storage options, for a command that has a running writer do its work."""
    return {name: value for name, value in os.environ.items() if name.startswith(_CLOUD_VARIABLES)}


class Lake:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        if find_spec("deltalake") is None:
            raise ConfigError("This needs the extra `delta`. Install it: pip install 'whypending[delta]'")
        self.url = _checked(url.strip())
        self.options = {**_PATIENCE, **options} if is_url(self.url) else dict(options)

    def open(self, name: str) -> "Table | None":
        from deltalake import DeltaTable
        from deltalake.exceptions import TableNotFoundError

        with self.explaining("read", name), suppress(TableNotFoundError):
            return Table(self, name, DeltaTable(f"{self.url}/{name}", storage_options=self.options))
        return None

    def create(self, name: str, empty: Any, partitions: Sequence[str], indexed: Sequence[str]) -> "Table":
        """`empty` is an Arrow stream with the table's columns. The log keeps the range of those `indexed`."""
        from deltalake import DeltaTable, write_deltalake

        with self.explaining("write", name):
            try:
                write_deltalake(
                    f"{self.url}/{name}",
                    empty,
                    mode="ignore",
                    partition_by=list(partitions) or None,
                    configuration=_PROPERTIES | {"delta.dataSkippingStatsColumns": ",".join(indexed)},
                    storage_options=self.options,
                )
            except Exception:
                # Another shard may have made it in the same moment.
                if self.open(name) is None:
                    raise
            return Table(self, name, DeltaTable(f"{self.url}/{name}", storage_options=self.options))

    @contextmanager
    def explaining(self, verb: str, name: str) -> Iterator[None]:
        """`deltalake` raises many types, plain `Exception` among them."""
        try:
            yield
        except WhypendingError:
            raise
        except Exception as error:
            cause = printable(redact(" ".join(_NOISE.sub("", str(error)).split())))
            raise StorageError(
                f"Cannot {verb} {self.url}/{name}: {cause[:600]}\n"
                "Check the URL, the credentials and their permissions."
            ) from None


class Table:
    """One version of a table, which moves on only with its own writes."""

    def __init__(self, lake: Lake, name: str, table: "DeltaTable") -> None:
        self._lake, self._name, self._table = lake, name, table
        self.partitions = tuple(table.metadata().partition_columns)
        self._pieces: dict[Piece, Stored] | None = None

    @property
    def version(self) -> int:
        return self._table.version()

    def pieces(self) -> dict[Piece, Stored]:
        if self._pieces is None:
            self._pieces = self._list_pieces()
        return self._pieces

    def digests_of(self, shard: str) -> dict[Piece, int | None]:
        return {piece: each.digest for piece, each in self.pieces().items() if piece.shard == shard}

    def _list_pieces(self) -> dict[Piece, Stored]:
        """From the log alone: each row of a piece has the piece's digest, so the log has it as a minimum."""
        with self._lake.explaining("read", self._name):
            files = pl.DataFrame(self._table.get_add_actions(flatten=True))
        wanted = (
            *(f"partition.{name}" for name in Piece._fields),
            "min.digest",
            "max.digest",
            "modification_time",
        )
        columns = [files[name].to_list() if name in files else [None] * files.height for name in wanted]
        pieces: dict[Piece, Stored] = {}
        for shard, cluster, period, low, high, written in zip(*columns, strict=True):
            piece = Piece(shard, cluster, period)
            earlier = pieces.get(piece, Stored(low, written))
            pieces[piece] = Stored(low if low == high == earlier.digest else None, written)
        return pieces

    def replace(self, pieces: Collection[Piece], rows: Any) -> None:
        """One commit, in which these pieces give way to an Arrow stream."""
        from deltalake import WriterProperties, write_deltalake

        self._pieces = None
        with self._lake.explaining("write", self._name):
            write_deltalake(
                self._table,
                rows,
                mode="overwrite",
                predicate=self._predicate(pieces),
                # A later release may have added a column.
                schema_mode="merge",
                writer_properties=WriterProperties(compression="ZSTD", compression_level=1),
            )

    def read(self, pieces: Collection[Piece], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._lake.explaining("read", self._name):
            for batch in self._table.scan(list(columns), self._predicate(pieces)) if pieces else ():
                yield pl.DataFrame(batch)

    def vacuum(self) -> None:
        """Delete the files that were replaced hours ago, and those that a writer left when it was killed."""
        with self._lake.explaining("clean", self._name):
            self._table.vacuum(dry_run=False, full=True)

    def _predicate(self, pieces: Collection[Piece]) -> str | None:
        """Clusters with the same periods share a term, which keeps it short."""
        if not self.partitions:
            return None
        periods = defaultdict(set)
        for shard, cluster, period in pieces:
            periods[shard, cluster].add(period)
        clusters = defaultdict(set)
        for (shard, cluster), own in periods.items():
            clusters[shard, cluster is None, frozenset(own)].add(cluster)
        return _any_of(
            [
                " AND ".join(
                    _is_among(column, values)
                    for column, values in zip(Piece._fields, ({shard}, names, own), strict=True)
                    if column in self.partitions
                )
                for (shard, _, own), names in clusters.items()
            ]
        )


def _is_among(column: str, values: Collection[str | None]) -> str:
    if None in values:
        return f"{column} IS NULL"
    return f"{column} IN ({', '.join(sorted(map(sql_literal, values)))})"


def _any_of(terms: Sequence[str]) -> str:
    """As a balanced tree, since the parser limits how deep an expression may be."""
    half = len(terms) // 2
    return f"({_any_of(terms[:half])} OR {_any_of(terms[half:])})" if half else f"({terms[0]})"


def _checked(url: str) -> str:
    if not is_url(url):
        return str(Path(url).expanduser().resolve())
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "file":
            return str(Path(unquote(parts.path)).resolve())
        if parts.scheme in _SCHEMES and parts.hostname and not (parts.query or parts.password):
            return url.rstrip("/")
    # The URL may hold a credential, so it is not repeated.
    raise ConfigError(
        "Delta tables go in a folder, or at a URL such as s3://BUCKET/PATH, gs://BUCKET/PATH or "
        "az://CONTAINER/PATH.\nGive credentials in the cloud's usual variables, and not in the URL."
    )
