"""What the product is compared with. Each imports only its own library."""

import json
import sys
import time


def load_json(file: str) -> None:
    import duckdb

    with duckdb.connect("baseline.duckdb") as connection:
        # DuckDB infers the columns from a sample, and fails on keys that the sample lacks. Sampling the
        # whole file would slow the baseline down and make the product look better.
        connection.execute("CREATE TABLE lines AS FROM read_json($1, ignore_errors = true)", [file])


def consume(broker: str, topic: str, count: str) -> None:
    from kafka import KafkaConsumer

    consumer = KafkaConsumer(topic, bootstrap_servers=broker, auto_offset_reset="earliest")
    wanted = int(count)
    for number, message in enumerate(consumer, 1):
        json.loads(message.value)
        if number == wanted:
            break
    consumer.close()


def watch(kubeconfig: str, count: str) -> None:
    """Prints the CPU seconds for each update. Start-up and the first update are not counted."""
    import kubernetes

    core = kubernetes.client.CoreV1Api(kubernetes.config.new_client_from_config(kubeconfig))
    stream = kubernetes.watch.Watch().stream(core.list_pod_for_all_namespaces, resource_version="1")
    next(stream)
    started = time.process_time()
    for _ in range(int(count) - 1):
        next(stream)
    print((time.process_time() - started) / (int(count) - 1))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
