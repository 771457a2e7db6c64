from tests.check.support import GPU, POOL
from tests.engine.stores import loaded
from tests.engine.timelines import NO_GPU, minute
from whypending.answering import Source
from whypending.model.settings import Settings
from whypending.sql.client.local import reader_on

WATCHED = ("Pod", "Node", "Event", "DaemonSet", "ResourceQuota")
TAINTED = f"{GPU}=present:NoSchedule,repair=true:NoSchedule"


def stored(*lines, kinds=WATCHED, at=60, **options):
    """With all of a store's views, which the dashboards need."""
    records = [record for line in lines for record in line.until(at, kinds=kinds).records]
    return Source(reader_on(loaded(records, Settings(db=":memory:")).connection), Settings(), **options)


def wait(line, workload, at, pool, pods=1, gpus=1, verdict=NO_GPU, **fields):
    fields = {"selector": f"{POOL}={pool}", "tolerations": f"{GPU}:", "owner_kind": "Job"} | fields
    return [
        line.pod(f"{workload}-{n}", at, verdict, gpus, owner_name=workload, **fields) for n in range(pods)
    ]


def run(line, workload, node, at, *, fails=False, **fields):
    """One pod of a Job, which works or exits with an error within a minute."""
    name = f"{workload}-{len(line.records)}"
    pod = line.bind(line.pod(name, at, None, owner_kind="Job", owner_name=workload), node, at)
    failure = {
        "exit_code": 1,
        "exit_reason": "Error",
        "exit_message": "CUDA unknown error",
        "container": "main",
    }
    ending = {"phase": "Failed", "exited_at": minute(at + 1), **failure} if fails else {"phase": "Succeeded"}
    return line.change(pod, at + 1, ready=False, finished_at=minute(at + 1), **(ending | fields))


def rows(source, sql):
    return source.reader.query(sql).rows
