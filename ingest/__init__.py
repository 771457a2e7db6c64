"""The outside world into records: watchers, file readers, redaction, and Kafka in and out."""
