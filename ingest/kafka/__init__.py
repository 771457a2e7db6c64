"""Records into a Kafka topic and out of it."""

from whypending.ingest.kafka.consuming import Delivery, KafkaSource
from whypending.ingest.kafka.producing import KafkaSink
from whypending.ingest.kafka.topics import Topic, check_broker

__all__ = ["Delivery", "KafkaSink", "KafkaSource", "Topic", "check_broker"]
