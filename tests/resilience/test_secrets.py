"""Made-up secrets are planted in a real control plane, and looked for in all that the product writes."""

import base64
import hashlib
import json
import os
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import duckdb
import pytest
from kafka import KafkaConsumer, TopicPartition

from testbed.monitoring import get, metric
from testbed.processes import free_port
from tests.cli.support import call, service
from tests.delivery.support import produce_bytes, settings_for
from tests.resilience.support import DB, stored
from tests.servers.kubelet import crash, serving_logs
from whypending import api

pytestmark = pytest.mark.servers

# Fields that are never read hold a bare string. Text that is kept holds one in the form of a credential.
UNREAD = ("env", "command", "args", "job env", "annotation", "node annotation", "Secret", "ConfigMap")
IN_TEXT = ("event", "URL user", "URL query", "condition", "termination", "log", "log key", "kept annotation")
# What a probe, a hook or a start-up script prints. `§` marks the secret.
PRINTED = {
    "short flag": 'command "redis-cli -a § ping" timed out',
    "joined flag": "Exec lifecycle hook ([sh -c mysql -uroot -p§])",
    "user flag": "curl -u admin:§",
    "pair": '{"name":"DB_PASSWORD","value":"§"}',
    "short name": "export DB_PASS=§",
    "key name": "WANDB_KEY=§",
    "longer name": "SECRET_KEY_BASE=§",
    "kubeconfig": "client-key-data: §",
    "XML": "<password>§</password>",
    "second cookie": "Cookie: theme=dark; id=§",
    "prefix": "sk" + "_live_§",
}
BROKEN = ("cut short", "wrong type", "not JSON")
OWN = ("SQL password",)
SECRET = {
    place: "Zq9" + hashlib.sha256(place.encode()).hexdigest()[:21]
    for place in (*UNREAD, *IN_TEXT, *PRINTED, *BROKEN, *OWN)
}
PROBE_OUTPUT = " and ".join(form.replace("§", SECRET[place]) for place, form in PRINTED.items())
LOG = f"""connecting with api_key={SECRET["log"]}
-----BEGIN PRIVATE KEY-----
{SECRET["log key"]}
-----END PRIVATE KEY-----
RuntimeError: CUDA out of memory
"""
# What stands beside the secrets. A search that does not find these proves nothing.
NEIGHBOURS = (
    "registry refused",
    "weights.example.com",
    "agent failed",
    "login failed",
    "redis-cli -a",
    "mysql -uroot",
)


def plant(plane, namespace):
    container = {
        "name": "main",
        "image": "example.com/train:1",
        "command": ["train", SECRET["command"]],
        "args": ["--wandb", SECRET["args"]],
        "env": [{"name": "WANDB", "value": SECRET["env"]}],
    }
    annotations = {
        "example.com/note": SECRET["annotation"],
        "pod-group-name": f"token={SECRET['kept annotation']}",
    }
    job_container = container | {"env": [{"name": "WANDB", "value": SECRET["job env"]}]}
    template = {"spec": {"restartPolicy": "Never", "containers": [job_container]}}
    objects = [
        ("v1", "Secret", {"stringData": {"value": SECRET["Secret"]}}),
        ("v1", "ConfigMap", {"data": {"value": SECRET["ConfigMap"]}}),
        ("v1", "Pod", {"spec": {"nodeName": "leaky", "containers": [container]}}),
        ("batch/v1", "Job", {"spec": {"suspend": True, "template": template}}),
    ]
    metadata = {"name": "leaky", "namespace": namespace, "annotations": annotations}
    items = [
        {"apiVersion": version, "kind": kind, "metadata": metadata, **rest} for version, kind, rest in objects
    ]
    # `apply` copies each object, secrets and all, into an annotation.
    plane.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    note = {"metadata": {"annotations": {"example.com/note": SECRET["node annotation"]}}}
    conditions = plane.request("PATCH", "/api/v1/nodes/leaky", note)["status"]["conditions"]
    message = f"agent failed: secret={SECRET['condition']}"
    conditions[0] |= {"status": "False", "reason": "KubeletNotReady", "message": message}
    plane.request("PATCH", "/api/v1/nodes/leaky/status", {"status": {"conditions": conditions}})

    crash(plane, namespace, "leaky", f"login failed: password={SECRET['termination']} {PROBE_OUTPUT}")
    pod = plane.request("GET", f"/api/v1/namespaces/{namespace}/pods/leaky")
    url = f"https://me:{SECRET['URL user']}@weights.example.com/a?X-Amz-Signature={SECRET['URL query']}"
    for reason, message in (
        ("Failed", f"Failed to pull image: registry refused Authorization: Bearer {SECRET['event']}"),
        ("DownloadFailed", f"could not fetch {url}"),
        ("Unhealthy", f"Liveness probe failed: {PROBE_OUTPUT}"),
    ):
        plane.create_event(pod, reason, message, component="kubelet", warning=True)


@pytest.fixture(scope="module")
def planted(shared_control_plane):
    plane = shared_control_plane
    namespace = plane.create_namespace()
    plane.create_node("leaky")
    try:
        with serving_logs(plane, "leaky", LOG):
            plant(plane, namespace)
            yield SimpleNamespace(plane=plane, namespace=namespace)
    finally:
        plane.kubectl("delete", "jobs,secrets,configmaps", "--all", "--namespace", namespace)
        plane.clear()


def forms(secret):
    return (secret, base64.b64encode(secret.encode()).decode())


def leaks(outputs, secrets=SECRET):
    return [
        (place, name)
        for name, text in outputs.items()
        for place, secret in secrets.items()
        if any(form in text for form in forms(secret))
    ]


def messages(kafka):
    """The topic as text, but for what the test itself put there."""
    partition, values = TopicPartition(kafka.topic, 0), []
    with closing(KafkaConsumer(bootstrap_servers=kafka.brokers, auto_offset_reset="earliest")) as consumer:
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            batch = consumer.poll(timeout_ms=200).get(partition, [])
            values += [message.value.decode() for message in batch if message.key != b"c"]
    return "".join(values)


def outputs_of_store(folder, namespace):
    """DuckDB and Parquet compress text, so files are searched both as bytes and as rows."""
    settings = api.Settings(db=str(folder / DB))
    query = api.Query(f"{namespace}/leaky", include_ended=True)
    report = api.report(datetime.now(UTC).strftime("%G-W%V"), settings=settings)
    assert report.has_data
    exported = api.export(folder / "export", settings=settings)
    with duckdb.connect() as reader:
        rows = [
            reader.execute("FROM read_parquet($1) t SELECT t::VARCHAR", [str(f)]).fetchall() for f in exported
        ]
    return {
        "store file": (folder / DB).read_bytes().decode("latin-1"),
        "store": str(stored(folder / DB)),
        "export": str(rows),
        "findings": str(api.explain(query, settings=settings)),
        "bundle": api.bundle(query, settings=settings),
        "masked bundle": api.bundle(query, mask_names=True, settings=settings),
        **{f"{form} report": api.render_report(report, form) for form in ("md", "html", "json")},
    }


def assert_no_leak(outputs, secrets=SECRET):
    assert leaks(outputs, secrets) == []
    for name in ("Kafka", "store"):
        assert [text for text in NEIGHBOURS if text not in outputs[name]] == [], name
    for name in ("export", "bundle"):
        assert "[redacted]" in outputs[name], name


def test_no_secret_passes_from_a_cluster_through_watch_kafka_and_analyze(planted, broker, tmp_path):
    kafka = settings_for(broker)
    common = ("--topic", kafka.topic, "--log-level", "debug")
    environment = os.environ | {
        "WHYPENDING_KAFKA_PARTITIONS": "1",
        "WHYPENDING_WATCH_LOG_TAILS": "true",
        "WHYPENDING_WATCH_HEARTBEAT_SECONDS": "1",
        "WHYPENDING_SQL_PASSWORD": SECRET["SQL password"],
    }
    login = {
        "WHYPENDING_KAFKA_SASL_MECHANISM": "PLAIN",
        "WHYPENDING_KAFKA_USERNAME": broker.username,
        "WHYPENDING_KAFKA_PASSWORD": broker.password,
    }
    port = free_port()
    watch = ("watch", "--kafka", broker.sasl_address, "--kubeconfig", planted.plane.kubeconfig, *common)
    with service(*watch, "--metrics-listen", port, cwd=tmp_path, env=environment | login) as watcher:
        watcher.wait_for(lambda: metric(port, "kafka_delivered_records_total"), "records")
        expected = (*NEIGHBOURS, "CUDA out of memory", '"kind":"Job"', "heartbeat")
        watcher.wait_for(lambda: all(map(messages(kafka).__contains__, expected)), "every place")
        metrics = get(port, "/metrics")[1]
        assert watcher.stop() == 0
    produce_bytes(
        kafka,
        b'{"type":"pod.v1","cluster":"test","uid":"a","image":"%s' % SECRET["cut short"].encode(),
        b'{"type":"pod.v1","cluster":"test","uid":"b","gpus":"%s"}' % SECRET["wrong type"].encode(),
        SECRET["not JSON"].encode(),
    )
    analyze = ("analyze", "--kafka", broker.address, "--db", DB, "--listen", "127.0.0.1:0", "--until-idle")
    done = call(*analyze, *common, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert stored(tmp_path / DB)["work.rejected_records"].total() == len(BROKEN)

    outputs = outputs_of_store(tmp_path, planted.namespace) | {
        "Kafka": messages(kafka),
        "watcher's log": watcher.log,
        "analyzer's log": done.stdout + done.stderr,
        "metrics": metrics,
    }
    assert_no_leak(outputs, SECRET | {"API token": planted.plane.token, "Kafka password": broker.password})


def test_no_secret_passes_from_files_through_import(planted, broker, tmp_path):
    kinds = ("pods,jobs,secrets,configmaps,events,nodes", "--namespace", planted.namespace)
    pod = planted.plane.request("GET", f"/api/v1/namespaces/{planted.namespace}/pods/leaky")
    line = json.dumps(pod)
    broken = [
        line,
        line[: line.index(SECRET["env"])] + SECRET["cut short"],
        json.dumps(pod | {"spec": pod["spec"] | {"priority": SECRET["wrong type"]}}),
        SECRET["not JSON"],
        line,
    ]
    files = {
        "all.json": planted.plane.kubectl("get", *kinds, "-o", "json"),
        "all.yaml": planted.plane.kubectl("get", *kinds, "-o", "yaml"),
        "describe.txt": planted.plane.kubectl("describe", *kinds),
        "container.log": LOG,
        "broken.jsonl": "\n".join(broken),
    }
    assert {place for place, _ in leaks(files)} == {*UNREAD, *IN_TEXT, *PRINTED, *BROKEN}
    (tmp_path / "dump").mkdir()
    for name, text in files.items():
        (tmp_path / "dump" / name).write_text(text)

    kafka, logs = settings_for(broker), {}
    environment = os.environ | {"WHYPENDING_KAFKA_PARTITIONS": "1"}
    for target in (("--db", DB), ("--kafka", kafka.brokers, "--topic", kafka.topic)):
        done = call("import", "dump", *target, "--log-level", "debug", cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
        logs[f"log of import {target[0]}"] = done.stdout + done.stderr
    assert stored(tmp_path / DB)["work.rejected_records"].total() == 2  # Loose text is only skipped.
    assert_no_leak(outputs_of_store(tmp_path, planted.namespace) | logs | {"Kafka": messages(kafka)})
