"""Opens kafka-python's clients, and says in one line why one could not connect."""

import logging
import re
import ssl
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient

from whypending.ingest.kafka.configuring import CODEC_PACKAGES, client_config, uses_tls
from whypending.ingest.redaction import redact
from whypending.model.errors import ConfigError, KafkaError
from whypending.model.settings.kafka import KafkaSettings

_HUNG_UP_AFTER_GREETING = re.compile(r"broker_version=\(\d.*Connection lost.*socket disconnected")


class _Causes(logging.Handler):
    """kafka-python raises a bare timeout for any failure to connect. The cause is only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: list[BaseException] = []
        self.hung_up = False

    def emit(self, record: logging.LogRecord) -> None:
        self.seen += [value for value in record.args or () if isinstance(value, BaseException)]
        # A broker hangs up after refusing a login, and the client often sees only that.
        self.hung_up |= bool(_HUNG_UP_AFTER_GREETING.search(record.getMessage()))

    def refusal(self, settings: KafkaSettings) -> KafkaError | None:
        refused = [errors.SaslAuthenticationFailedError()] if self.hung_up and settings.sasl_mechanism else []
        return _refusal(settings, self.seen + refused)


def open_client(settings: KafkaSettings, client_class: Any, **defaults: Any) -> Any:
    config = client_config(settings, client_class, **defaults)
    library_log = logging.getLogger("kafka")
    # It logs every retry as an error. Each fault is reported once, here or by the caller.
    library_log.propagate = logging.getLogger().isEnabledFor(logging.DEBUG)
    library_log.setLevel(logging.INFO if library_log.propagate else logging.WARNING)
    causes = _Causes()
    library_log.addHandler(causes)
    try:
        return _construct(client_class, config)
    except errors.KafkaTimeoutError:
        raise causes.refusal(settings) or _unreachable(settings, causes.seen) from None
    except (errors.KafkaConfigurationError, ValueError, TypeError) as error:
        raise ConfigError(f"kafka-python refuses its settings ({_one_line(error)}). Check [kafka].") from None
    except errors.KafkaError as error:
        raise describe(settings, error) from None
    finally:
        library_log.removeHandler(causes)


def _construct(client_class: Any, config: dict[str, Any]) -> Any:
    """A client that fails to start leaves its network thread running, unless that is closed here."""
    networks = []

    def network(**options: Any) -> Any:
        networks.append(KafkaNetClient(**options))
        return networks[-1]

    try:
        return client_class(kafka_client=network, **config)
    except BaseException:
        for started in networks:
            started.close()
        raise


def _refusal(settings: KafkaSettings, causes: list[BaseException]) -> KafkaError | None:
    """A failure that trying again will not mend."""
    for cause in causes:
        text = f"{type(cause).__name__} {cause}"
        if "UnsupportedSaslMechanism" in text or "IllegalSaslState" in text:
            return KafkaError(
                f"Kafka at {settings.brokers} does not offer SASL {settings.sasl_mechanism}. "
                "Check kafka.sasl_mechanism and the port."
            )
        if "SaslAuthenticationFailed" in text:
            return KafkaError(
                f"Kafka at {settings.brokers} refused the {settings.sasl_mechanism} credentials. "
                "Check kafka.username and kafka.password (or the token), and kafka.sasl_mechanism."
            )
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return KafkaError(
                f"The certificate of Kafka at {settings.brokers} is not trusted, or is for another name. "
                "Set kafka.ca_file to its authority, and check the host name."
            )
        if isinstance(cause, ssl.SSLError | errors.KafkaConnectionError) and "_ALERT_" in text:
            return KafkaError(
                f"Kafka at {settings.brokers} refused the TLS connection. Check kafka.cert_file and key_file."
            )
    return None


def _unreachable(settings: KafkaSettings, causes: list[BaseException]) -> KafkaError:
    tls = "off" if not uses_tls(settings) else "on" if settings.cert_file else "on with no kafka.cert_file"
    security = f"TLS {tls}, SASL {settings.sasl_mechanism or 'off'}"
    cause = _one_line(causes[0]).removeprefix("KafkaConnectionError: ") if causes else "no answer"
    if "ECONNREFUSED" in cause:
        return KafkaError(
            f"Cannot reach Kafka at {settings.brokers} (connection refused). "
            "Check the address, and that the broker is up."
        )
    return KafkaError(
        f"Cannot reach Kafka at {settings.brokers} ({cause}).\n"
        f"Check the address, that the broker is up, and that this port expects {security}."
    )


def describe(settings: KafkaSettings, error: BaseException) -> KafkaError:
    """Turns the error of a request on an open client into a message for the user."""
    if isinstance(error, errors.AuthorizationError):
        return KafkaError(
            f"Kafka denies this user the topic {settings.topic}. "
            "Grant Describe, with Write for a watcher and Read for an analyzer."
        )
    if isinstance(error, errors.UnsupportedCodecError):
        # A topic's own compression.type overrides the producer's.
        for codec, package in CODEC_PACKAGES.items():
            if codec in str(error):
                return KafkaError(f"The topic {settings.topic} holds {codec} data. pip install {package}")
    return _refusal(settings, [error]) or KafkaError(
        f"Kafka at {settings.brokers} failed ({_one_line(error)}). Check it and its advertised address."
    )


def _one_line(error: BaseException) -> str:
    return redact(" ".join(str(error).split()))[:160] or type(error).__name__
