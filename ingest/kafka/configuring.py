"""Translates `[kafka]` into kafka-python's options, and reports mistakes that show without a broker."""

import re
import ssl
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, codec

from whypending.ingest.kafka.tokens import TokenProvider
from whypending.ingest.tls import client_context
from whypending.model.errors import ConfigError
from whypending.model.settings.kafka import KafkaSettings

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?")
_CODECS = {"zstd": codec.has_zstd, "lz4": codec.has_lz4, "snappy": codec.has_snappy}
CODEC_PACKAGES = {"zstd": "zstandard", "lz4": "lz4", "snappy": "python-snappy"}
# Users may not override these options, because the delivery guarantees depend on them.
_RESERVED = frozenset(
    {"acks", "auto_offset_reset", "enable_auto_commit", "group_id", "transactional_id", "kafka_client"}
    | {f"{part}_{step}" for part in ("key", "value") for step in ("serializer", "deserializer")}
)
# kafka-python ignores these once it is given a TLS context.
_TLS_SETTINGS = frozenset(
    {"ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_crlfile", "ssl_ciphers"}
)


def client_config(settings: KafkaSettings, client_class: Any, **defaults: Any) -> dict[str, Any]:
    """The options for a producer, a consumer or an admin client.

    Each gets the `[kafka.client]` keys that it knows.
    """
    timeout_ms = round(settings.timeout_seconds * 1000)
    config = {
        "bootstrap_servers": _brokers(settings),
        "client_id": "whypending",
        "request_timeout_ms": timeout_ms,
        "bootstrap_timeout_ms": timeout_ms,
        "reconnect_backoff_max_ms": 2000,
        "metrics_enabled": False,
        "allow_auto_create_topics": False,
        **_security(settings),
        **defaults,
        **_passed_through(settings),
    }
    return {name: value for name, value in config.items() if name in client_class.DEFAULT_CONFIG}


def compression(settings: KafkaSettings) -> str | None:
    name = settings.compression
    if name in _CODECS and not _CODECS[name]():
        raise ConfigError(f"{name} compression needs a package: pip install {CODEC_PACKAGES[name]}")
    return None if name == "none" else name


def uses_tls(settings: KafkaSettings) -> bool:
    return bool(
        settings.tls or settings.ca_file or settings.cert_file or settings.sasl_mechanism == "AWS_MSK_IAM"
    )


def _brokers(settings: KafkaSettings) -> list[str]:
    brokers = (settings.brokers or "").replace(",", " ").split()
    if not brokers:
        raise ConfigError("No Kafka broker is named. Pass --kafka HOST:PORT.")
    for broker in brokers:
        match = _ADDRESS.fullmatch(broker)
        if not match or not 0 < int(match[1] or 9092) < 65_536:
            shown = broker.rpartition("@")[2]
            raise ConfigError(
                f"{shown!r} is not a broker's address. Write HOST:PORT, with no scheme or user."
            )
    return brokers


def _passed_through(settings: KafkaSettings) -> dict[str, Any]:
    known = {
        name for client in (KafkaAdminClient, KafkaConsumer, KafkaProducer) for name in client.DEFAULT_CONFIG
    }
    passed = {name.replace(".", "_"): value for name, value in settings.client.items()}
    for name in passed:
        if name in _RESERVED:
            raise ConfigError(f"kafka.client.{name} cannot be set, since delivery depends on it. Remove it.")
        if name in _TLS_SETTINGS and uses_tls(settings):
            raise ConfigError(
                f"kafka.client.{name} would be ignored. Use kafka.ca_file, cert_file and key_file."
            )
        if name not in known:
            raise ConfigError(f"kafka-python has no setting {name!r}. Correct it under [kafka.client].")
    return passed


def _security(settings: KafkaSettings) -> dict[str, Any]:
    tls = uses_tls(settings)
    config: dict[str, Any] = {"ssl_context": _tls_context(settings)} if tls else {}
    mechanism = settings.sasl_mechanism
    if mechanism is None:
        if settings.username or settings.password or settings.oauth_token_file or settings.oauth_token_url:
            raise ConfigError("Kafka credentials are set without a mechanism. Set kafka.sasl_mechanism.")
        return config | {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    config |= {"security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT", "sasl_mechanism": mechanism}
    if mechanism == "OAUTHBEARER":
        if not (settings.oauth_token_file or settings.oauth_token_url):
            raise ConfigError(
                "OAUTHBEARER needs a token. Set kafka.oauth_token_file or kafka.oauth_token_url."
            )
        config["sasl_oauth_token_provider"] = provider = TokenProvider(settings)
        provider.token()
    elif mechanism == "AWS_MSK_IAM":
        _require_aws_region()
    elif settings.username and settings.password:
        config |= {"sasl_plain_username": settings.username, "sasl_plain_password": settings.password}
    else:
        raise ConfigError(f"{mechanism} needs credentials. Set kafka.username and kafka.password.")
    return config


def _require_aws_region() -> None:
    """kafka-python would find this out on its network thread, and then only time out."""
    try:
        from botocore.session import Session
    except ImportError:
        raise ConfigError("AWS_MSK_IAM needs an extra: pip install 'whypending[msk]'") from None
    if not Session().get_config_variable("region"):
        raise ConfigError("AWS_MSK_IAM needs the cluster's region. Set AWS_DEFAULT_REGION.")


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    authority, certificate, key = (
        path and Path(path).expanduser() for path in (settings.ca_file, settings.cert_file, settings.key_file)
    )
    setting = "kafka.ca_file"
    try:
        context = client_context(authority or None)
        setting = "kafka.cert_file, key_file and key_password"
        if certificate:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key or None, settings.key_password or "")
    except OSError as error:
        cause = "not PEM, or the wrong key" if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(f"Cannot load Kafka's certificates ({cause}). Check {setting}.") from None
    context.check_hostname = _passed_through(settings).get("ssl_check_hostname", True)
    return context
