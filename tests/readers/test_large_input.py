"""Large input is worked on in pieces, and the answers are those of the whole. All data is made up."""

import json
import tempfile
import tracemalloc

import pytest

from tests.decoding.objects import event, pod
from tests.readers.helpers import NOW, VERDICT, lines, read, sample
from whypending import api
from whypending.admin import previewing
from whypending.ingest.readers import Tally, inputs, limits, read_inputs, spooling
from whypending.ingest.readers.text import paste
from whypending.model.errors import InputError
from whypending.model.records import Rejected
from whypending.model.settings import Settings
from whypending.writer import batches


def table(rows):
    return "".join(f"{n}m   Warning   FailedScheduling   pod/train-{n}   {VERDICT}\n" for n in range(rows))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(paste, "_MOST_UNFINISHED", 40)
    monkeypatch.setattr(spooling, "_BLOCK_VALUES", 30)
    monkeypatch.setattr(spooling, "_MOST_IN_MEMORY", 1000)
    monkeypatch.setattr(inputs, "_CHUNK_WAITING", 30)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 2000)


@pytest.mark.parametrize(
    "text",
    [
        table(100) + "1m   Normal   Scheduled   pod/train-3   Successfully assigned ml/train-3 to n\n",
        "".join(sample("describe-pod.txt").replace("Name: ", f"Name: p{n}", 1) + "\n" for n in range(50)),
        "".join(f"E1117 09:{n // 3:02}:00.0 1 a.go:1] Failed to pull {n}:\n  not found\n" for n in range(99)),
    ],
    ids=["table", "descriptions", "log"],
)
def test_text_reads_the_same_in_pieces(text, request):
    whole = read(text).records
    request.getfixturevalue("small_pieces")
    assert read(text).records == whole


@pytest.mark.usefixtures("small_pieces")
def test_the_rows_of_a_table_are_not_all_held_at_once(tmp_path):
    read(table(1))
    (tmp_path / "events").write_text(table(4000))
    tally = Tally()
    tracemalloc.start()
    try:
        chunks = read_inputs([str(tmp_path / "events")], cluster=None, now=NOW, tally=tally)
        first = next(chunks)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert len(first) + sum(map(len, chunks)) > tally.read["Event"] == 4000
    assert held < tally.bytes_total


@pytest.mark.usefixtures("small_pieces")
def test_an_enormous_line_is_cut_and_says_so():
    result = read(f"{VERDICT} {'and so on ' * 1000}\n{table(1)}")
    assert [fact.name for fact in result.facts] == [None, "train-0"]
    assert [each.position for each in result.of(Rejected)] == ["line 1"]


def test_text_of_too_many_lines_is_refused():
    with pytest.raises(InputError, match="4,000,000 lines"):
        read(VERDICT + "\n" * (limits.MAX_TEXT_LINES + 1))


def test_large_records_fill_a_batch_sooner(monkeypatch):
    monkeypatch.setattr(batches, "FULL_BYTES", 1000)
    records = read(lines([event(message="x" * 600)])).facts
    assert [batch.size for batch in batches.Batch.gathered([records] * 4)] == [2, 2]


def test_large_input_is_explained_the_same_by_way_of_a_file_that_is_then_gone(monkeypatch, tmp_path):
    from whypending.admin import scratch_store

    text = json.dumps(pod("train-1")) + "\n" + table(3)
    in_memory = api.explain_text(text, now=NOW, settings=Settings())
    monkeypatch.setattr(previewing, "MOST_IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert api.explain_text(text, now=NOW, settings=Settings()) == in_memory

    monkeypatch.setattr(scratch_store, "MOST_EXPLAINED", 2)
    with pytest.raises(InputError, match="Name one"):
        api.explain_text(text, now=NOW, settings=Settings())
    (named,) = api.explain_text(text, api.Query(target="train-2"), now=NOW, settings=Settings())
    assert (named in in_memory, list(tmp_path.iterdir())) == (True, [])


def test_messages_are_classified_in_parts_with_the_same_classes(monkeypatch):
    messages = [
        ("FailedScheduling", f"0/{n} nodes are available: {n} Insufficient {what}.")
        for n, what in enumerate(["cpu", "memory"] * 3, start=1)
    ]
    monkeypatch.setattr("whypending.analytics.classify._BYTES_AT_ONCE", 100)
    assert api.classify([*messages, ("Pulled", "")], settings=Settings()) == [
        ["insufficient_cpu"],
        ["insufficient_memory"],
    ] * 3 + [[]]


def test_lines_of_one_length_are_not_taken_for_one_wrapped_line():
    verdicts = [f"0/{n} nodes are available: {n} Insufficient nvidia.com/gpu." for n in range(10, 20)]
    assert [fact.message for fact in read("\n".join(verdicts)).facts] == verdicts
