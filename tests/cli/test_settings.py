import os
import re
from pathlib import Path

import pytest

from whypending.model.errors import ConfigError
from whypending.model.settings import Settings, keys
from whypending.model.settings.durations import parse_seconds
from whypending.model.settings.loading import load_settings, variable_name

FILE = """\
db = "from-file.duckdb"

[kafka]
topic = "from-file"
partitions = 3

[analysis]
join_deadline_seconds = "10m"

[clusters."eu.prod"]
context = "gke_eu"
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "whypending.toml"


def test_flags_come_before_variables_and_variables_before_the_file(config):
    config.write_text(FILE)
    environment = {"WHYPENDING_DB": "from-variable", "WHYPENDING_KAFKA_TOPIC": "from-variable"}
    settings = load_settings(overrides={"db": "from-flag"}, environment=environment)
    assert (settings.db, settings.kafka.topic, settings.kafka.partitions) == ("from-flag", "from-variable", 3)
    assert settings.analysis.join_deadline_seconds == 600
    assert settings.clusters["eu.prod"].context == "gke_eu"


def test_variables_take_every_type(config):
    environment = {
        "WHYPENDING_SQL_PASSWORD": " 0123 ",
        "WHYPENDING_KAFKA_TLS": "Yes",
        "WHYPENDING_KAFKA_SASL_MECHANISM": "scram-sha-512",
        "WHYPENDING_KAFKA_CLIENT": '{"linger_ms": 5}',
        "WHYPENDING_WATCH_CONTEXTS": "a, b",
        "WHYPENDING_WATCH_HEARTBEAT_SECONDS": "1m",
        "WHYPENDING_ANALYSIS_JOIN_DEADLINE_SECONDS": "90",
        "WHYPENDING_CLUSTERS": '{"eu": {"provider": "gke"}}',
        "WHYPENDING_DB": "",
    }
    settings = load_settings(environment=environment)
    assert (settings.sql.password, settings.db) == (" 0123 ", "whypending.duckdb")
    kafka = settings.kafka
    assert (kafka.tls, kafka.sasl_mechanism, kafka.client) == (True, "SCRAM-SHA-512", {"linger_ms": 5})
    assert (settings.watch.contexts, settings.watch.heartbeat_seconds) == (("a", "b"), 60)
    assert (settings.analysis.join_deadline_seconds, settings.clusters["eu"].provider) == (90, "gke")


def test_no_two_settings_share_a_variable():
    names = [variable_name(key) for key, _ in keys.leaves(Settings)]
    assert len(set(names)) == len(names)


def test_every_setting_is_documented():
    pages = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    missing = [key for key, _ in keys.leaves(Settings) if not re.search(rf"[`.\[]{key[-1]}[`.\]]", pages)]
    assert not missing


def test_a_nearer_db_outranks_a_farther_endpoint(config):
    config.write_text('endpoint = "postgresql://127.0.0.1:1"')
    assert load_settings(environment={}).endpoint
    assert load_settings(overrides={"db": "here.duckdb"}, environment={}).endpoint is None


def test_paths_in_a_file_are_relative_to_it(config, tmp_path):
    (other := tmp_path / "etc").mkdir()
    (other / "w.toml").write_text('db = "a.duckdb"\n[kafka]\nca_file = "/ca.pem"\ntopic = "t"')
    settings = load_settings(environment={"WHYPENDING_CONFIG": str(other / "w.toml")})
    assert (settings.db, settings.kafka.ca_file) == (str(other / "a.duckdb"), "/ca.pem")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(config, encoding):
    config.write_text(FILE)
    plain = load_settings(environment={})
    config.write_text(FILE, encoding=encoding, newline="\r\n")
    assert load_settings(environment={}) == plain


def test_a_file_pasted_from_a_web_page_reads_the_same(config):
    config.write_text(FILE)
    plain = load_settings(environment={})
    config.write_text(FILE.replace(" ", "\xa0"), encoding="utf-8")
    assert load_settings(environment={}) == plain


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[kafka]\ntopik = 'a'", "no setting kafka.topik. Did you mean kafka.topic?"),
        ("[kafak]\ntopic = 'a'", "Did you mean kafka?"),
        ("team_label = 'a'", "Did you mean analysis.team_label?"),
        ("[kafka]\ndb = 'a'", "Did you mean db, above the first table?"),
        ("[analysis]\njoin-deadline = 5", "Did you mean analysis.join_deadline_seconds?"),
        ("[clusters.a]\nprovder = 'gke'", "Did you mean clusters.a.provider?"),
        ("[clusters.a]\nprovider = 'gcp'", "clusters.a.provider is wrong: expected one of"),
        ("[kafka]\npartitions = 0", "expected a whole number at least 1 and at most 10,000"),
        ("[kafka]\npassword = 73519", "kafka.password is wrong: expected text, in quotes"),
        ("[analysis]\njoin_deadline_seconds = nan", "expected a number above 0"),
        ("kafka = 'a:1'", "kafka must be a table"),
        ("[retention]\nhistory_days = 2", "history_days must be at least facts_days"),
        ("db = a b", "line 1"),
        ("db = \u201ca\u201d", "straight quotes"),
        ("#" * 2**20 + "\n", "larger than"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_file_the_key_and_the_remedy(config, content, expected):
    config.write_text(content)
    with pytest.raises(ConfigError) as caught:
        load_settings(environment={})
    assert expected in str(caught.value)
    assert "whypending.toml" in str(caught.value)
    assert "73519" not in str(caught.value)


def test_a_wrong_variable_is_named(config):
    with pytest.raises(ConfigError, match=r"^WHYPENDING_KAFKA_TLS: .*true or false"):
        load_settings(environment={"WHYPENDING_KAFKA_TLS": "maybe"})


def test_a_named_file_must_exist(config):
    with pytest.raises(ConfigError, match=r"Cannot read nowhere\.toml"):
        load_settings("nowhere.toml", environment={})


def test_a_mistyped_variable_warns_and_the_ones_kubernetes_sets_do_not(config, caplog):
    names = ("KAFKA_BROKER", "SQL_PORT", "KAFKA_PORT_9092_TCP", "SQL_SERVICE_HOST", "TEST_CACHE")
    assert load_settings(environment={f"WHYPENDING_{name}": "x" for name in names}) == Settings()
    [warning] = caplog.messages
    assert warning.endswith("Did you mean WHYPENDING_KAFKA_BROKERS?")


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("90s", 90), ("15m", 900), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "-5", "1,5m", "5ms", "nan", "1m30"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="such as 90"):
        parse_seconds(text)


def test_printed_settings_hold_no_secret():
    keys = ("endpoint", "sql.password", "grafana.token", "report.webhook", "kafka.key_password")
    settings = load_settings(os.devnull, dict.fromkeys(keys, "hush"), environment={})
    sections = (settings, settings.sql, settings.grafana, settings.report, settings.kafka)
    assert "hush" not in repr([list(section.__rich_repr__()) for section in sections])
    assert repr(settings).count("***") == len(keys)
