"""Files say which objects they saw, and a whole list also says which were gone. All data is made up."""

import json
from datetime import timedelta

import pytest
import yaml

from tests.decoding.objects import at, event, node, pod
from tests.readers.helpers import NOW, lines, read, read_paths, sample
from whypending import api
from whypending.ingest.codec import encode_records
from whypending.model.records import Heartbeat, Listing
from whypending.model.settings import Settings

DAY = timedelta(days=1)


def made(name, days=0, namespace="ml"):
    created = (at() + days * DAY).isoformat()
    return pod(name, meta={"creationTimestamp": created, "namespace": namespace})


def listed(*items, **more):
    return {"apiVersion": "v1", "items": list(items), "kind": "List"} | more


def whole(result):
    parts = [part for part in result.of(Listing) if part.through != ""]
    return {(part.kind, part.namespace, part.listed_at, part.uids.replace("uid-", "")) for part in parts}


def sighted(result):
    parts = [part for part in result.of(Listing) if part.through == ""]
    return {(part.kind, part.listed_at, part.uids.replace("uid-", "")) for part in parts}


def folder(path, *documents):
    for number, document in enumerate(documents):
        (path / f"{number}.json").write_text(document if isinstance(document, str) else json.dumps(document))
    return path


@pytest.mark.parametrize("write", [json.dumps, lambda value: json.dumps(value, indent=4), yaml.safe_dump])
def test_a_whole_list_is_a_listing_of_each_kind_but_events(write):
    result = read(write(listed(pod("b"), pod("a"), node("n"), event())))
    assert whole(result) == {("Pod", "ml", NOW, "a,b"), ("Node", None, NOW, "n")}
    assert not sighted(result)
    assert result.tally.read == {"Pod": 2, "Node": 1, "Event": 1}


def test_a_list_that_spans_namespaces_is_of_the_whole_cluster():
    result = read(json.dumps(listed(made("a"), made("b", namespace="web"))))
    assert whole(result) == {("Pod", None, NOW, "a,b")}


def test_the_files_of_a_dump_speak_only_for_their_own_namespaces(tmp_path):
    empty = listed(kind="PodList")
    result = read_paths(folder(tmp_path, listed(made("a")), listed(made("b", 9, "web")), empty))
    assert whole(result) == {("Pod", "ml", NOW, "a"), ("Pod", "web", NOW, "b")}


def test_an_empty_list_of_nodes_counts_only_at_a_known_time():
    text = json.dumps(listed(kind="NodeList"))
    assert whole(read(text)) == {("Node", None, NOW, "")}
    assert not read(text, now=None).of(Listing)


def test_the_parts_of_a_long_list_leave_no_uid_uncovered():
    first, last = read(json.dumps(listed(*(pod(f"{n:04}") for n in range(2001))))).of(Listing)
    assert (first.after, first.through, last.after, last.through) == (None, "uid-1999", "uid-1999", None)
    assert last.uids == "uid-2000"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(listed(pod("a"), pod("b"), pod("c")), indent=1)[:-90],
        json.dumps(listed(pod("a"), pod("b")), indent=1)[:-9],
        json.dumps(listed(pod("a"), pod("b"), metadata={"continue": "next"})),
        json.dumps(listed(pod("a"), metadata={"continue": "next"})) + json.dumps(listed(pod("b"))),
        json.dumps(listed(pod("a"), pod("b"), pod("c", containers=7))),
        json.dumps(listed(pod("a"), pod("b"), {"spec": {}})),
        yaml.safe_dump(listed(pod("a"), pod("b"))).removesuffix("kind: List\n"),
        json.dumps([pod("a"), pod("b")]),
        lines([pod("a"), pod("b")]),
        lines(
            {"type": change, "object": pod(name)}
            for change, name in [("DELETED", "c"), ("ADDED", "a"), ("ADDED", "c"), ("MODIFIED", "b")]
        ),
    ],
    ids=["cut", "cut end", "page", "last page", "rejected", "unknown", "cut yaml", "array", "lone", "watch"],
)
def test_anything_less_says_what_was_seen_and_proves_no_absence(text):
    result = read(text)
    assert (whole(result), sighted(result)) == (set(), {("Pod", NOW, "a,b")})


def test_a_description_is_seen_under_its_name():
    result = read(sample("describe-pod.txt"))
    assert sighted(result) == {("Pod", NOW, result.facts[0].uid)}
    assert result.facts[0].uid.startswith("~")


@pytest.mark.parametrize(("running_on", "is_whole"), [("n", True), ("left-out", False)])
def test_a_list_of_nodes_that_lacks_a_running_pods_node_proves_nothing(running_on, is_whole):
    running = pod("a", nodeName=running_on, status={"phase": "Running"})
    result = read(json.dumps(listed(running, node("n"))))
    assert (("Node", None, NOW, "n") in whole(result)) == is_whole
    assert ("Node" in {each.kind for each in result.of(Heartbeat)}) == is_whole


def test_our_own_records_get_no_listing():
    facts = read(json.dumps(listed(pod("a")))).facts
    assert read(encode_records(facts).decode()).records == facts


def test_each_daily_snapshot_is_dated_by_its_own_newest_time(tmp_path):
    days = [listed(made("d", 2)), listed(made("a"), made("b")), listed(made("b"), made("c", 1))]
    assert whole(read_paths(folder(tmp_path, *days), now=None)) == {
        ("Pod", "ml", at(), "a,b"),
        ("Pod", "ml", at() + DAY, "b,c"),
        ("Pod", "ml", at() + 2 * DAY, "d"),
    }
    assert sighted(read_paths(tmp_path)) == {("Pod", NOW, "d")}


def test_two_filtered_lists_of_one_moment_do_not_end_each_others_pods(tmp_path):
    views = [listed(made("a", 1)), listed(made("b"), made("c", 2))]
    assert whole(read_paths(folder(tmp_path, *views))) == {("Pod", "ml", NOW, "a,b,c")}
    pasted = json.dumps(listed(made("a"))) + json.dumps(listed(made("b", 2)))
    assert whole(read(pasted)) == {("Pod", "ml", NOW, "a,b")}


def test_a_later_snapshot_ends_a_wait_and_a_repeat_adds_nothing(tmp_path):
    settings = Settings(db=str(tmp_path / "store.duckdb"))
    folder(tmp_path, listed(made("a")), listed(made("b", 1)))
    for day in (0, 1, 1):
        now = at(5) + day * DAY
        api.import_files([tmp_path / f"{day}.json"], now=now, settings=settings)
    state = """SELECT (SELECT list(pod) FROM work.pod_lives WHERE ended_at IS NOT NULL),
                      (SELECT count(*) FROM work.listed)"""
    assert api.sql(state, settings=settings).rows == [(["a"], 2)]
