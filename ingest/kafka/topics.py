"""The one topic: finding it, and making it where that is allowed."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from whypending.ingest.kafka.connecting import describe, open_client
from whypending.model.errors import KafkaError
from whypending.model.settings.kafka import KafkaSettings
from whypending.model.settings.keys import nearest

log = logging.getLogger(__name__)

_UNKNOWN_TOPIC = errors.UnknownTopicOrPartitionError.errno
_NO_LEADER_YET = errors.LeaderNotAvailableError.errno


@dataclass(frozen=True)
class Topic:
    name: str
    # Brokers before 2.8 give none.
    topic_id: str | None
    partitions: int


def check_broker(settings: KafkaSettings) -> Topic | None:
    """Connects and looks the topic up, changing nothing.

    Raises what a sink or a source would, and also if the topic is seen to be compacted.
    """
    with closing(open_client(settings, KafkaAdminClient)) as admin:
        topic = _find_topic(admin, settings)
        if topic and _is_compacted(admin, topic):
            raise KafkaError(
                f"The topic {topic.name} is compacted, which keeps only each cluster's last message. "
                "Set its cleanup.policy to delete."
            )
    if topic is None and not settings.create_topic:
        raise _missing(settings, "kafka.create_topic is off")
    return topic


def describe_absence(settings: KafkaSettings) -> str | None:
    """A message that the topic does not exist, with any similar name. `None` if it does exist."""
    with closing(open_client(settings, KafkaAdminClient)) as admin:
        if _find_topic(admin, settings):
            return None
        return f"Kafka has no topic {settings.topic}.{_similar_topic(admin, settings)}"


def _similar_topic(admin: Any, settings: KafkaSettings) -> str:
    try:
        meant = nearest(settings.topic, set(admin.list_topics()) - {settings.topic}, 0.75)
    except errors.KafkaError:
        return ""
    return f" Did you mean {meant}?" if meant else ""


def _is_compacted(admin: Any, topic: Topic) -> bool:
    """False too if this user may not read the topic's settings, or the service does not tell them."""
    try:
        configs = admin.describe_configs([ConfigResource("topic", topic.name)], config_filter="all")
        return "compact" in configs["topic"][topic.name]["cleanup.policy"]["value"]
    except (errors.KafkaError, KeyError):
        return False


def _find_topic(admin: Any, settings: KafkaSettings) -> Topic | None:
    try:
        found = admin.describe_topics([settings.topic])[0]
        if found["error_code"] in (_UNKNOWN_TOPIC, _NO_LEADER_YET):
            return None
        if found["error_code"]:
            raise errors.for_code(found["error_code"])()
    except errors.KafkaError as error:
        raise describe(settings, error) from None
    return Topic(settings.topic, found.get("topic_id"), len(found["partitions"]))


def ensure_topic(admin: Any, settings: KafkaSettings) -> Topic:
    if topic := _find_topic(admin, settings):
        return topic
    if not settings.create_topic:
        raise _missing(settings, "kafka.create_topic is off")
    layout = {
        "num_partitions": settings.partitions,
        "replication_factor": settings.replication_factor or -1,
        # Under a broker default of compaction, only each cluster's last message would be kept.
        "configs": {"cleanup.policy": "delete"},
    }
    try:
        hint = _similar_topic(admin, settings)
        admin.create_topics({settings.topic: layout})
        level = logging.WARNING if hint else logging.INFO
        log.log(level, "Kafka had no topic %s, so it was created.%s", settings.topic, hint)
    except errors.TopicAlreadyExistsError:
        pass
    except (errors.BrokerResponseError, errors.IncompatibleBrokerVersion) as error:
        raise _missing(settings, f"the broker will not create it ({type(error).__name__})") from None
    except errors.KafkaError as error:
        raise describe(settings, error) from None
    deadline = time.monotonic() + settings.timeout_seconds
    while not (topic := _find_topic(admin, settings)):
        if time.monotonic() > deadline:
            raise _missing(settings, "it has not appeared since it was created")
        time.sleep(0.1)
    return topic


def _missing(settings: KafkaSettings, reason: str) -> KafkaError:
    return KafkaError(
        f"Kafka has no topic {settings.topic}, and {reason}. Create it with {settings.partitions} partitions."
    )
