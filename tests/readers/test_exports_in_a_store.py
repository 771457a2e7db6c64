"""What the exports say reaches the tables. The entries are made up, after the published schemas."""

import json

import pytest

from tests.decoding.objects import at, event, node, pod, stamp
from tests.readers.helpers import lines, read
from tests.readers.test_exports import CSV, MIG, POD, entry, logs, otlp, refusal, rewritten, seconds
from whypending import api
from whypending.model.errors import InputError
from whypending.model.records import Heartbeat, Listing
from whypending.model.settings import Settings


def collected(body, minute):
    attributes = otlp({"k8s.resource.name": "pods"})["kvlistValue"]["values"]
    return logs(
        {"observedTimeUnixNano": seconds(minute) + "0" * 9, "attributes": attributes, "body": otlp(body)}
    )


def bare(body):
    return {"kind": body["kind"], "metadata": body["metadata"], "status": {"phase": "Pending"}}


def decision(event_id, minute, nodes, pods=()):
    scale_up = {"increasedMigs": [{"mig": MIG, "requestedNodes": nodes}], "triggeringPods": list(pods)}
    return entry({"decision": {"decideTime": seconds(minute), "eventId": event_id, "scaleUp": scale_up}})


def success(event_id, minute):
    return entry({"resultInfo": {"measureTime": seconds(minute), "results": [{"eventId": event_id}]}})


def repeat(minute):
    exported = event(metadata=event()["metadata"] | {"resourceVersion": str(minute)})
    del exported["firstTimestamp"], exported["lastTimestamp"]
    return entry(exported) | {"timestamp": stamp(minute)}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    entries = [
        collected({"type": "ADDED", "object": bare(pod("watched"))}, 0),
        collected({"type": "DELETED", "object": bare(pod("watched"))}, 10),
        collected({"type": "DELETED", "object": bare(node("n"))}, 50),
        collected(bare(pod("pulled")), 15),
        *(collected(bare(pod("stays")), minute) for minute in (15, 30, 45)),
        *(success("first", 4), success("second", 7), success("a scale-down", 9)),
        *(
            decision("first", 1, 2, [POD | {"name": "y"}]),
            decision("second", 2, 3),
            decision("silent", 20, 1),
        ),
        *map(repeat, range(5)),
    ]
    (folder / "export.json").write_text(lines(entries))
    settings = Settings(db=str(folder / "store.duckdb"))
    api.import_files([folder / "export.json"] * 2, settings=settings)
    return lambda statement: api.sql(statement, settings=settings).rows


def test_a_watched_object_ends_when_the_collector_saw_it_go(ask):
    assert ask("SELECT ended_at FROM work.pod_lives WHERE pod = 'watched'") == [(at(10),)]
    assert ask("SELECT removed_at FROM work.nodes") == [(at(50),)]


def test_a_pod_that_a_pull_lacks_ends_with_the_last_pull_that_held_it(ask):
    ends = ask("SELECT pod, ended_at FROM work.pod_lives WHERE pod IN ('pulled', 'stays') ORDER BY pod")
    assert ends == [("pulled", at(15)), ("stays", None)]


def test_a_pull_covers_its_own_time_and_no_later_one():
    result = read(lines([collected(bare(node()), 15)]))
    assert [(each.kind, each.ended_at) for each in result.of(Heartbeat) if each.kind] == [("Node", at(15))]


def test_the_pulls_beside_a_damaged_line_prove_no_absence():
    first, second, third, last = (lines([collected(bare(pod()), minute)]) for minute in range(4))
    result = read(first + second + third[:70] + "\n" + third + last)
    assert [part.listed_at for part in result.of(Listing) if part.through != ""] == [at(0), at(3)]


def test_each_scale_up_that_gke_reports_without_an_error_succeeded_then(ask):
    assert ask("SELECT outcome, ended_at, node_pool FROM scale_ups ORDER BY triggered_at") == [
        ("succeeded", at(4), "gpu"),
        ("succeeded", at(7), "gpu"),
        ("unknown", at(35), "gpu"),
    ]


def test_the_repeats_of_an_event_whose_count_gke_dropped_are_counted(ask):
    assert ask("SELECT count FROM events WHERE reason = 'FailedScheduling'") == [(5,)]


def test_auto_provisioning_keeps_its_reasons():
    reason = {
        "messageId": "no.scale.up.nap.pod.zonal.failing.predicates",
        "parameters": ["us-central1-b", "Insufficient ephemeral-storage"],
    }
    (fact,) = read(json.dumps(refusal(napFailureReason=reason))).facts
    assert fact.message.endswith("failing.predicates (us-central1-b / Insufficient ephemeral-storage)")


def test_the_advice_for_ambiguous_dates_names_every_column_of_times():
    text = rewritten(cell=lambda cell: f"03/04/2026 {cell[11:19]}" if cell.startswith("2026-") else cell)
    with pytest.raises(InputError, match=r"tostring\(TimeGenerated\).*\(FirstSeen\).*\(LastSeen\)"):
        read(text)


def test_a_plain_time_of_collection_settles_the_other_dates():
    text = CSV.replace("\n2026-11-17", "\n2026-04-03").replace(",2026-11-17T", ",03/04/2026 ")
    assert {(fact.last_seen.month, fact.last_seen.day) for fact in read(text).facts} == {(4, 3)}
