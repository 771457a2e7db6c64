"""The place of the Delta tables: its URL, its credentials, and what is said when it fails."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from whypending.ingest.redaction import redact
from whypending.model.errors import ConfigError, StorageError, WhypendingError
from whypending.model.text import printable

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
# What is cut from an error's text so that its cause stands out: colours, long paths, queries and XML.
_NOISE = re.compile(
    r"\x1b\[[0-9;]*m|↳| for path \S+(?=:)|(?<=[\w\]])/\S{60,}|\?\S+=\S+|<\?xml.*?>|<Resource>.*", re.S
)


def is_url(place: str) -> bool:
    return "://" in place


def cloud_variables() -> dict[str, str]:
    """As storage options, for a command that has a running writer do its work."""
    return {name: value for name, value in os.environ.items() if name.startswith(_CLOUD_VARIABLES)}


class Lake:
    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        if not (find_spec("deltalake") and find_spec("pyarrow")):
            raise ConfigError("This needs the extra `delta`. Install it: pip install 'whypending[delta]'")
        self.url = _checked(url.strip())
        # `deltalake` reads this process's own variables by itself.
        own = {name: value for name, value in options.items() if os.environ.get(name) != value}
        self.options = _PATIENCE | own if is_url(self.url) else {}

    def open(self, name: str) -> "DeltaTable | None":
        from deltalake import DeltaTable
        from deltalake.exceptions import TableNotFoundError

        with self.explaining("read", name), suppress(TableNotFoundError):
            return DeltaTable(f"{self.url}/{name}", storage_options=self.options)
        return None

    def create(self, name: str, columns: Any, partitions: Sequence[str]) -> "DeltaTable":
        """`columns` is an Arrow schema."""
        from deltalake import DeltaTable

        with self.explaining("write", name):
            try:
                return DeltaTable.create(
                    f"{self.url}/{name}",
                    columns,
                    partition_by=list(partitions),
                    configuration=_PROPERTIES,
                    storage_options=self.options,
                )
            except Exception:
                # Another shard may have made it in the same moment.
                if (theirs := self.open(name)) is None:
                    raise
                return theirs

    @contextmanager
    def explaining(self, verb: str, name: str) -> Iterator[None]:
        """`deltalake` raises many types, plain `Exception` among them."""
        try:
            yield
        except (WhypendingError, TypeError, AttributeError):  # The last two are no fault of the storage.
            raise
        except Exception as error:
            cause = printable(redact(" ".join(_NOISE.sub("", str(error)).split())))
            raise StorageError(
                f"Cannot {verb} {self.url}/{name}: {cause[:600]}\n"
                "Check the URL, the credentials and their permissions."
            ) from None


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
