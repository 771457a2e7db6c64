"""Which versions a watcher passes on of objects that are rewritten all the time."""

import json
from datetime import timedelta

from tests.decoding.objects import at, metadata
from whypending.ingest.watching.changes import Changes
from whypending.model.records import AUTOSCALER_STATUS, KARPENTER_POOL


def watcher():
    changes = Changes("c", AUTOSCALER_STATUS)

    def see(second, groups=("cpu", "gpu"), deleted=False):
        time = at() + timedelta(seconds=second)
        status = f"time: {time:%F %T} +0000 UTC\nautoscalerStatus: Running\nnodeGroups:\n"
        status += "".join(f"- name: {name}\n" for name in groups)
        body = {"metadata": metadata("cluster-autoscaler-status"), "data": {"status": status}}
        changes.add(json.dumps(body).encode(), time, sent := [], deleted)
        return sent

    return see


def test_an_unchanged_status_is_sent_once_a_minute_for_the_cluster_alone():
    see = watcher()
    assert [record.repeat_seconds for record in see(0)] == [60, None, None]
    later = [record for second in range(10, 200, 10) for record in see(second)]
    assert [(record.name, record.observed_at) for record in later] == [(None, at(n)) for n in (1, 2, 3)]


def test_a_status_whose_time_stands_still_is_not_sent_again():
    see = watcher()
    assert see(0)
    assert see(0) == []


def test_all_groups_are_sent_when_one_goes_or_returns():
    see = watcher()
    see(0)
    assert [(record.name, record.node_groups) for record in see(10, ["gpu"])] == [(None, 1), ("gpu", None)]
    assert [record.name for record in see(20)] == [None, "cpu", "gpu"]


def test_a_deleted_status_is_sent_and_so_is_its_successor():
    see = watcher()
    see(0)
    assert [record.deleted for record in see(0, deleted=True)] == [True] * 3
    assert [record.deleted for record in see(10)] == [False] * 3


def test_a_change_in_a_pools_usage_alone_is_not_sent():
    changes, sent = Changes("c", KARPENTER_POOL), []
    for limit, used in ((8, 1), (8, 2), (16, 3)):
        body = {
            "metadata": metadata(),
            "spec": {"limits": {"cpu": limit}},
            "status": {"resources": {"cpu": used}},
        }
        changes.add(json.dumps(body).encode(), at(), sent)
    assert [(record.limits, record.usage) for record in sent] == [("cpu=8", "cpu=1"), ("cpu=16", "cpu=3")]
