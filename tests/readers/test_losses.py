"""What cannot be read is rejected with its place, and what follows it is read. All data is made up."""

import io
import json
import re
import tarfile

import pytest
import yaml

from tests.decoding.objects import T0, decode, event, node, pod
from tests.readers.helpers import VERDICT, lines, read, read_paths
from tests.readers.test_exports import entry, logs, otlp
from whypending.ingest.codec import encode_records
from whypending.model.errors import InputError
from whypending.model.records import Rejected

HEADER = "TimeGenerated,Name,Reason,Message,ClusterName\n"
LIST = {"apiVersion": "v1", "items": [pod("a"), pod("b"), pod("c")], "kind": "List"}
CONDITION = {"type": "PodScheduled", "status": "False", "lastTransitionTime": T0, "message": VERDICT}
WAITING = pod(status={"phase": "Pending", "conditions": [CONDITION]})


def row(name, message="plain"):
    return f"{T0},{name},Failed,{message},prod\n"


def names(result):
    return [fact.name for fact in result.facts]


def losses(result):
    return [(each.cluster, each.position.partition(",")[0]) for each in result.of(Rejected)]


@pytest.mark.parametrize("later", ["plain", '"quoted, too"', 'ends in a quote"', '"two\nlines"'])
@pytest.mark.parametrize("damaged", ['"never closed', "one, cell too many", '"a" "b,c'])
def test_a_damaged_row_of_a_csv_costs_only_itself(damaged, later):
    result = read(HEADER + row("a", damaged) + row("b", later) + row("c", later))
    assert (names(result), losses(result), result.listed) == (["b", "c"], [("prod", "line 2")], set())


@pytest.mark.parametrize("last", [row("b")[:-8], row("b", '"cut within a quote')[:-8]])
def test_a_last_row_that_is_cut_short_is_rejected(last):
    result = read(HEADER + row("a") + last)
    assert (names(result), losses(result)) == (["a"], [("prod", "line 3")])


def test_a_csv_with_only_a_header_is_no_all_clear():
    with pytest.raises(InputError, match="a header and no rows"):
        read(HEADER)


def test_a_short_row_of_an_api_answer_is_rejected():
    columns = [{"name": name} for name in HEADER.strip().split(",")]
    rows = [row("a").strip().split(","), row("b").split(",")[:-1]]
    result = read(json.dumps({"tables": [{"columns": columns, "rows": rows}]}))
    assert (names(result), losses(result)) == (["a"], [("prod", "line 1")])


@pytest.mark.parametrize("padding", ["", f"kind: Secret\nx: {'x' * 70_000}\n---\n"], ids=["small", "large"])
def test_a_yaml_list_that_is_cut_between_items_says_so(padding):
    text = padding + yaml.safe_dump(LIST).rpartition("- apiVersion")[0]
    result = read(text)
    assert (names(result), losses(result)) == (["a", "b"], [("default", f"line {text.count(chr(10))}")])


def test_a_list_that_names_its_kind_first_shows_its_cut_by_the_last_item():
    text = yaml.safe_dump({"kind": "PodList"} | LIST, sort_keys=False).rpartition("  status:")[0]
    result = read(text)
    assert (result.tally.rejected, result.listed) == (1, set())


@pytest.mark.parametrize(
    "tabbed",
    [
        lambda text: re.sub(r"(?m)^ {4}", "\t", text),
        lambda text: text.replace("  creationTimestamp", "\tcreationTimestamp"),
    ],
    ids=["a tab is four spaces", "one line"],
)
def test_yaml_that_is_indented_with_tabs_is_read_whole(tabbed):
    result = read(tabbed(yaml.safe_dump(WAITING)), cluster="c")
    assert (result.facts, result.tally.rejected) == ([decode(WAITING)], 0)


def test_yaml_whose_levels_have_all_become_one_tab_says_so():
    assert read(re.sub(r"(?m)^ +", "\t", yaml.safe_dump(WAITING))).tally.rejected == 1


@pytest.mark.parametrize(
    "padding", ["", lines([{"kind": "Secret", "data": "x" * 70_000}])], ids=["small", "large"]
)
@pytest.mark.parametrize("damage", ['"uid": "uid-b', '"uid": {"a": "uid-b"', '"uid": "uid-b"}'])
def test_the_items_after_a_damaged_one_are_read(damage, padding):
    result = read(padding + json.dumps(LIST, indent=4).replace('"uid": "uid-b"', damage))
    assert ({"a", "c"} <= set(names(result)), result.listed) == (True, set())
    assert result.tally.rejected


@pytest.mark.parametrize("good", [pod(), event(), pod() | {"kind": "Job", "apiVersion": "batch/v1"}])
def test_a_rejected_object_takes_away_the_coverage_of_its_kind(good):
    result = read(json.dumps(LIST | {"items": [good, good | {"metadata": 7}, node()]}))
    assert result.listed == {"Node"}


def test_a_damaged_line_takes_away_the_coverage_of_its_stream():
    change = lines([{"type": "ADDED", "object": node()}])
    assert read(change + change[:40] + "\n" + change).listed == set()


@pytest.mark.parametrize(
    "text",
    [
        lines([entry(event())])[:60] + "\n" + lines([entry(event())]),
        lines([entry({"decision": 7}), pod()]),
        lines([logs({"body": otlp('{"kind": "Ev')}), pod()]),
        encode_records([decode(pod())]).decode() * 2 + '{"type":"pod.v1","clu\n',
    ],
    ids=["damaged line", "cloud logging", "opentelemetry", "own records"],
)
def test_a_rejection_belongs_to_the_cluster_of_its_input(text):
    assert losses(read(text))[0][0] == "c"


def test_one_bad_log_record_does_not_cost_its_neighbours():
    batch = logs({"body": {"intValue": "x"}})
    batch["resourceLogs"][0]["scopeLogs"][0]["logRecords"].append({"body": otlp(event())})
    result = read(lines([batch]))
    assert (names(result), losses(result)) == (["x"], [("c", "line 1")])


def test_a_tar_that_is_cut_between_files_says_so(tmp_path):
    content, packed = json.dumps(LIST).encode(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("ml/pods.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
        (tmp_path / "cut.tar").write_bytes(packed.getvalue())
    result = read_paths(tmp_path / "cut.tar")
    assert (len(result.facts), losses(result), result.listed) == (3, [("default", "end")], set())


def test_a_link_to_nothing_in_a_folder_is_rejected(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(pod()))
    (tmp_path / "b.json").symlink_to(tmp_path / "gone")
    assert [each.source for each in read_paths(tmp_path).of(Rejected)] == [str(tmp_path / "b.json")]
