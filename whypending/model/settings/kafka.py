"""How to reach the broker."""

from typing import Annotated, Any, Literal

import msgspec

from whypending.model.errors import ConfigError
from whypending.model.settings.base import Section
from whypending.model.settings.clusters import Seconds

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]


class KafkaSettings(Section, frozen=True):
    """The `[kafka]` table."""

    # `host:port`, separated by commas.
    brokers: str | None = None
    topic: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")] = "whypending"
    create_topic: bool = True
    partitions: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 12
    # Left out, the broker's default.
    replication_factor: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None
    compression: Literal["zstd", "gzip", "lz4", "snappy", "none"] = "zstd"
    # `2/3`: this analyzer is the second of three, and reads its share of the partitions.
    shard: str | None = None

    # Implied by `ca_file`, `cert_file` and MSK's IAM.
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = None
    sasl_mechanism: Mechanism | None = None
    # With `oauth_token_url`, these are the OAuth client's id and secret.
    username: str | None = None
    password: str | None = None
    oauth_token_file: str | None = None
    oauth_token_url: str | None = None
    oauth_scope: str | None = None
    oauth_extensions: dict[str, str] = msgspec.field(default_factory=dict)

    timeout_seconds: Seconds = 10
    # This and `buffer_bytes` are sizes before compression.
    max_message_bytes: Annotated[int, msgspec.Meta(ge=1024, le=2**26)] = 900_000
    buffer_bytes: Annotated[int, msgspec.Meta(ge=1024)] = 16 * 2**20
    # Further kafka-python settings, by their own names.
    client: dict[str, Any] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shard_of()

    def as_shard(self, shard: str) -> "KafkaSettings":
        try:
            return msgspec.structs.replace(self, shard=shard or "none")
        except ValueError as error:
            raise ConfigError(f"The {error}.") from None

    def shard_of(self) -> tuple[int, int]:
        """This analyzer's index, from zero, and the number of analyzers."""
        number, _, count = (part.strip() for part in (self.shard or "1/1").partition("/"))
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
            raise ValueError("shard must be N/M with N from 1 to M, such as 1/2")
        return int(number) - 1, int(count)
