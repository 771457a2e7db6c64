"""Records of one uid and resourceVersion, as watchers of two releases send them."""

import random
from itertools import permutations

import polars as pl
from msgspec.structs import replace

from tests.decoding.objects import at
from whypending.analytics.facts import in_version_order, merge, with_subject, without_impossible_times
from whypending.model.records import ObjectRecord, PodRecord
from whypending.writer.batches import Batch

POOL = ObjectRecord(cluster="c", kind="NodeClaim", uid="u", name="n", resource_version="7", created_at=at())


def frame(records, table="object_facts"):
    return with_subject(table, Batch.of(records).facts[table])


def stored_after(batches, table="object_facts"):
    """As the writer does it: only what is new is appended."""
    stored = frame([], table)
    for batch in batches:
        fresh = merge(stored, frame(batch, table)).filter("is_new")
        stored = pl.concat([stored, fresh.select(stored.columns)])
    return stored


def versions(batches, fields, table="object_facts"):
    facts = without_impossible_times(table, merge(stored_after(batches, table), None).drop("is_new"))
    return in_version_order(table, facts).select(fields.split()).rows()


def test_what_any_record_knows_beats_null_in_every_order():
    records = [
        replace(POOL, seen_at=at(1), node="n1"),
        replace(POOL, seen_at=at(2), requirements="", weight=0),
        replace(POOL, seen_at=at(3), created_at=None),
    ]
    for order in permutations(records):
        for batches in ([order], [[record] for record in order]):
            assert versions(batches, "seen_at created_at node requirements weight") == [
                (at(1), at(), "n1", "", 0)
            ]


def test_records_that_disagree_are_all_kept_in_the_order_of_their_values():
    records = [replace(POOL, details=f"limit.cpu={n}") for n in range(6)] + [replace(POOL, weight=5)]
    expected = versions([records], "details weight")
    assert expected == [(f"limit.cpu={n}", 5) for n in range(6)]
    shuffler = random.Random(1)
    for _ in range(10):
        shuffler.shuffle(records)
        cut = shuffler.randrange(len(records))
        assert versions([records[:cut], records, records[cut:]], "details weight") == expected


def test_a_repeat_is_not_stored_but_a_richer_record_and_an_earlier_sighting_are():
    first = replace(POOL, seen_at=at(2))
    assert stored_after([[first], [first], [replace(first, seen_at=at(3))]]).height == 1
    assert stored_after([[first], [replace(first, weight=1)], [replace(first, seen_at=at(1))]]).height == 3


def test_nothing_is_learnt_from_another_version_or_cluster_or_from_a_deletion():
    rich = replace(POOL, node="n1")
    for other in ({"resource_version": "8"}, {"deleted": True}, {"cluster": "d"}):
        assert set(versions([[POOL, replace(rich, **other)]], "node")) == {(None,), ("n1",)}
    unversioned = [replace(record, resource_version=None) for record in (rich, POOL)]
    assert versions([[*unversioned, rich, POOL]], "node") == [(None,), ("n1",), ("n1",)]


def test_versions_in_an_edited_file_stay_apart_though_they_share_a_number():
    waiting = PodRecord(cluster="c", uid="u", resource_version="1", scheduled_changed_at=at(1))
    bound = replace(waiting, node="n1", scheduled_changed_at=at(5))
    assert versions([[bound, waiting]], "node", "pod_facts") == [(None,), ("n1",)]


def test_the_end_of_a_back_off_may_lie_ahead_of_its_sighting():
    record = replace(POOL, seen_at=at(1), requeue_at=at(50), deleting_at=at(50))
    assert versions([[record]], "requeue_at deleting_at") == [(at(50), at(1))]
