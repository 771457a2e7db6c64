"""Helm takes the settings that the program takes, and refuses those that it refuses."""

import json

import pytest
from kafka import KafkaConsumer
from msgspec.structs import replace

from scripts import generate_chart
from tests.deploy.charts import HelmError, render, settings_of
from whypending import api
from whypending.ingest.kafka.configuring import client_config
from whypending.model.errors import ConfigError

AS_TEXT = {
    "db_memory_mb": " 1e3 ",
    "log": {"format": "TEXT", "level": " Debug"},
    "watch": {"namespaces": "ml, speech,", "services": "Yes", "log_tails": 0, "heartbeat_seconds": "1m"},
    "kafka": {
        "brokers": "a:9092, [::1]:9093 b",
        "shard": " 2 / 10 ",
        "tls": "off",
        "partitions": "12.0",
        "sasl_mechanism": "scram-sha-512",
        "oauth_token_url": "https://login.example.com/token",
        "key_file": "/keys/tls.key",
        "client": {"fetch.max.bytes": 52_428_800},
    },
    "analysis": {"join_deadline_seconds": "1H 30m", "ready_deadline_seconds": "1d", "team_label": ""},
    "retention": {"facts_days": "500", "history_days": 500.5},
    "delta": {
        "url": "abfss://tables@account.dfs.core.windows.net/whypending",
        "storage_options": {"aws_region": "eu-west-1", "aws_sse_kms_key_id": "alias/tables"},
    },
    "sql": {"max_spill_bytes": 2**40, "timeout_seconds": "0.5", "password": None},
    "report": {
        "time_zone": "america/new york",
        "targets": {"ours": {"percent": "99.9", "team": "équipe 1", "work": "ALL"}},
        "prices": {"H100": "6.5", "spot": {"H100": 2}, "GKE": {"H100": 5, "Spot": {"default": 1}}},
    },
    "clusters": '{"prod.eu": {"provider": "GKE", "retired": "no", "gpu_deadline_seconds": "45m"}}',
}
WRONG = [
    ("retention.fact_days", 10),
    ("watch.namespace", "a"),
    ("restated_defaults", ["db"]),
    ("log", "json"),
    ("log.level", "loud"),
    ("analysis.team_label", 7),
    ("analysis.placeholder_selector", "balloon"),
    ("analysis.join_deadline_seconds", "soon"),
    ("analysis.join_deadline_seconds", "23h61m"),
    ("watch.heartbeat_seconds", "1.5s"),
    ("watch.services", "maybe"),
    ("watch.namespaces", "ml,Speech"),
    ("watch.contexts", [1]),
    ("db_memory_mb", 255),
    ("db_memory_mb", "255"),
    ("sql.max_rows", "0"),
    ("kafka.shard", "3/2"),
    ("kafka.shard", "0/2"),
    ("kafka.shard", "2"),
    ("kafka.brokers", "kafka://a:9092"),
    ("kafka.client.acks", 0),
    ("kafka.client.fetch_max_byte", 1),
    ("retention.facts_days", 401),
    ("retention.history_days", "34"),
    ("delta.storage_options.allow_http", True),
    ("report.time_zone", "Berlin"),
    ("report.currency", ""),
    ("report.targets.gpu.percent", "0.95"),
    ("report.targets.gpu.percent", 100),
    ("report.targets.gpu.team", "a'b"),
    ("report.prices.h100", "-1"),
    ("report.prices.google.h100", 1),
    ("report.prices.gke.reserved.h100", 1),
    ("clusters", '{"prod": {"providers": "gke"}}'),
    ("clusters", "{prod"),
]


def nested(key, value):
    name, _, rest = key.partition(".")
    return {name: nested(rest, value) if rest else value}


def loaded(text, folder):
    (folder / "given.json").write_text(text)
    return api.load_settings(folder / "given.json")


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generate_chart.render().items() if path.read_text() != text]
    assert not stale, "Run `python -m scripts.generate_chart`."


@pytest.mark.servers
def test_every_way_to_write_a_value_means_the_same_through_the_chart(tmp_path):
    direct = loaded(json.dumps(AS_TEXT), tmp_path)
    rendered = settings_of(render(settings=AS_TEXT), tmp_path)
    assert direct.analysis.join_deadline_seconds == 5400
    assert rendered == replace(
        direct,
        watch=replace(direct.watch, cluster="local"),
        grafana=replace(direct.grafana, sql_address="whypending.ops.svc:25432"),
    )


@pytest.mark.servers
@pytest.mark.parametrize(("key", "value"), WRONG, ids=str)
def test_what_the_program_refuses_helm_refuses(key, value, tmp_path):
    settings = nested(key, value)
    with pytest.raises(ConfigError):
        kafka = loaded(json.dumps(settings), tmp_path).kafka
        client_config(replace(kafka, brokers=kafka.brokers or "kafka"), KafkaConsumer)
    with pytest.raises(HelmError, match=key.partition(".")[0]):
        render(settings=settings)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("kafka.password", "made-up"),
        ("kafka.client.sasl_plain_password", "made-up"),
        ("grafana.token", "made-up"),
        ("report.webhook", "https://hooks.example.com/made-up"),
        ("endpoint", "postgresql://whypending:made-up@store"),
        ("delta.url", "az://tables/whypending?sv=1&sig=made-up"),
        ("delta.storage_options.AWS_SECRET_ACCESS_KEY", "made-up"),
        ("delta.storage_options", '{"azure_storage_sas_token": "made-up"}'),
    ],
)
def test_a_secret_is_refused_and_not_repeated(key, value):
    with pytest.raises(HelmError, match="Use existingSecrets") as refusal:
        render(settings=nested(key, value))
    assert "made-up" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "said"), [("{", "not valid JSON"), ("[]", "one JSON object"), ('{"dbs": 1}', "Did you mean db")]
)
def test_a_wrong_json_file_says_what_to_mend(text, said, tmp_path):
    with pytest.raises(ConfigError, match=said):
        loaded(text, tmp_path)
