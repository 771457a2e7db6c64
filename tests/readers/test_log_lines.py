"""An import keeps only the lines of a log that bear on a finding. All data is made up."""

import gzip
import json

import pytest

from tests.decoding.objects import pod
from tests.readers.helpers import NOW, VERDICT, sample
from whypending import api
from whypending.admin import importing
from whypending.model.records import EventRecord
from whypending.model.settings import Settings
from whypending.model.settings.analysis import AnalysisSettings

PRIVATE = "Charged card 4111 1111 1111 1111 of jane@example.com"
OOM = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in main\n    run()\n'


def dump(**logs):
    text = json.dumps({"kind": "PodList", "items": [pod(name) for name in logs]}, indent=4) + "\n"
    for name, log in logs.items():
        where = f"logs for container main of pod ml/{name} ===="
        text += f"==== START {where}\n{log}\n==== END {where}\n"
    return text


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """The messages that `import --kafka` would send. A store is given the same."""

    def run(text, name="input", **settings):
        records = []
        monkeypatch.setattr(importing, "into_kafka", lambda chunks, _: [records.extend(c) for c in chunks])
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))
        run.result = api.import_files(
            [tmp_path / name], now=NOW, to_kafka=True, settings=Settings(**settings)
        )
        return [record.message for record in records if isinstance(record, EventRecord)]

    return run


@pytest.mark.parametrize(
    "text",
    [
        dump(healthy=PRIVATE, crashed=f"{PRIVATE}\n{OOM}\n{PRIVATE}"),
        f"$ kubectl logs x\n{PRIVATE}\n{OOM}\n{PRIVATE}\n",
        f"{PRIVATE}\n{OOM}\n{PRIVATE}\n",
        f"{OOM}\n{TRACEBACK}ValueError: {PRIVATE}\n",
        f"{OOM}\n2026-11-17 09:00:00 WARNING PaymentDeclined {PRIVATE}\n",
        json.dumps({"msg": PRIVATE, "reason": "Declined", "pod": "ml/x"}) + "\n" + json.dumps({"msg": OOM}),
    ],
    ids=["dump", "with its command", "bare", "traceback", "shaped like a row", "json"],
)
def test_only_the_recognised_line_of_a_log_is_kept(text, sent):
    assert sent(text) == [OOM]
    assert sent.result.read["Event"] == 1
    assert sent.result.skipped["line of a log"]


def test_the_users_own_rules_count(sent, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text("[classes.oom_killed]\npatterns = [{ message = 'arena is full' }]\n")
    text = dump(a=f"{PRIVATE}\nthe arena is full")
    assert sent(text) == []
    assert sent(text, analysis=AnalysisSettings(rules=str(rules))) == ["the arena is full"]


def test_a_message_that_is_recognised_across_two_lines_keeps_both(sent):
    assert sent(dump(a=f"{PRIVATE}\nCUDA out of\nmemory\n{PRIVATE}")) == ["CUDA out of\nmemory"]


def test_routine_messages_and_a_recognised_traceback_stay(sent):
    messages = [VERDICT, "Successfully assigned ml/x to n", TRACEBACK + OOM]
    assert sent("\n".join([PRIVATE, *messages])) == messages


def test_a_pod_that_failed_for_no_known_reason_keeps_its_last_words(sent):
    failed = "Name: x\nNamespace: ml\nContainers:\n  a:\n    State: Terminated\n      Exit Code: 1\n"
    assert sent(f"{failed}$ kubectl logs -n ml x\n{PRIVATE}\nCannot open the data set\n") == [
        "Cannot open the data set"
    ]


def test_the_store_has_the_finding_and_not_the_other_lines(tmp_path):
    (tmp_path / "dump").write_text(dump(crashed=f"{PRIVATE}\n{OOM}") + sample("events.txt"))
    settings = Settings(db=str(tmp_path / "store.duckdb"))
    api.import_files([tmp_path / "dump"], now=NOW, settings=settings)
    logged = "SELECT message FROM work.event_facts WHERE reason = 'ContainerLog'"
    assert api.sql(logged, settings=settings).rows == [(OOM,)]
    assert "cuda_oom" in {finding.root_cause for finding in api.explain(settings=settings)}
