"""A small week whose every figure can be worked out on paper: 2026-W47, Monday 16 to Sunday 22 November.

pod        team    GPUs  from          waits     then       held up by
quick      vision  1     Mon 09:00     10 s      scheduled
on-time    vision  1     Mon 10:00     10 min    scheduled  insufficient_gpu
late       speech  4     Tue 09:00     30 min    scheduled  insufficient_gpu
dropped    speech  2     Thu 09:00     2 h       abandoned  untolerated_taint
cancelled  vision  1     Thu 14:00     6 min     abandoned  untolerated_taint
stuck      vision  8     Sun 21:00     6 h       pending    insufficient_gpu: 3 h this week, 3 h the next
early      speech  2     Sun 15, 23:00 3 h       scheduled  insufficient_gpu: 1 h the week before, 2 h this
web        shop    0     Fri 09:00     2 s       scheduled

The watcher runs from Monday 9 November to 03:00 on Monday 23, but for six hours of Wednesday 18.
"""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from whypending.model.records import Heartbeat, PodRecord
from whypending.model.settings import ReportSettings, Settings
from whypending.report import build_report
from whypending.sql.client import reader_on
from whypending.writer.analyzer import analyze_in_memory

NO_GPU = "0/3 nodes are available: 3 Insufficient nvidia.com/gpu."
TAINTED = "0/3 nodes are available: 3 node(s) had untolerated taint {dedicated: other}."
MINUTE, HOUR = 60, 3600


def november(day, hour=0, minute=0):
    return datetime(2026, 11, day, hour, minute, tzinfo=UTC)


CLOCK = november(23, 3)


def watched(start, end, cluster="prod", namespace=None):
    return [
        Heartbeat(cluster=cluster, kind=kind, namespace=namespace, started_at=start, ended_at=end)
        for kind in ("Pod", "Node", "Event")
    ]


def pod(name, team, gpus, start, seconds, then, verdict=None, cluster="prod"):
    """The versions that a watcher would see. A scheduled pod starts at once."""
    end = start + timedelta(seconds=seconds or 0)
    first = PodRecord(
        cluster=cluster,
        uid=f"uid-{name}",
        name=name,
        namespace=team,
        resource_version="1",
        created_at=start,
        seen_at=start,
        phase="Pending",
        cpu=1.0,
        gpus=gpus,
        gpu_resource="nvidia.com/gpu" if gpus else None,
    )
    refused = {"scheduled": False, "scheduled_reason": "Unschedulable", "scheduled_changed_at": start}
    waiting = replace(first, **refused, scheduled_message=verdict) if verdict else first
    if then == "pending":
        return [waiting]
    if then == "abandoned":
        return [waiting, replace(waiting, resource_version="2", seen_at=end, deleted=True, deleting_at=end)]
    bound = {"node": "node-1", "scheduled": True, "scheduled_changed_at": end, "phase": "Running"}
    started = {"ready": True, "ready_changed_at": end, "started_at": end}
    return [waiting, replace(first, resource_version="2", seen_at=end, **bound, **started)]


RECORDS = [
    *watched(november(9), november(18, 6)),
    *watched(november(18, 12), CLOCK),
    *pod("quick", "vision", 1, november(16, 9), 10, "scheduled"),
    *pod("on-time", "vision", 1, november(16, 10), 10 * MINUTE, "scheduled", NO_GPU),
    *pod("late", "speech", 4, november(17, 9), 30 * MINUTE, "scheduled", NO_GPU),
    *pod("dropped", "speech", 2, november(19, 9), 2 * HOUR, "abandoned", TAINTED),
    *pod("cancelled", "vision", 1, november(19, 14), 6 * MINUTE, "abandoned", TAINTED),
    *pod("stuck", "vision", 8, november(22, 21), None, "pending", NO_GPU),
    *pod("early", "speech", 2, november(15, 23), 3 * HOUR, "scheduled", NO_GPU),
    *pod("web", "shop", 0, november(20, 9), 2, "scheduled"),
]


def store_of(records):
    return reader_on(analyze_in_memory(records, Settings()))


def report_of(reader, week=None, *, month=None, cluster=None, team=None, **settings):
    return build_report(
        reader,
        Settings(report=ReportSettings(**settings)),
        week=week,
        month=month,
        cluster=cluster,
        team=team,
    )
