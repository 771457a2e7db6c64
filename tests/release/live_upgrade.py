"""Upgrades, rolls back and upgrades again while a real cluster is recorded through a real broker.

Before a release, install the previous one in a virtual environment of its own. This then takes 20 minutes:

    python -m tests.release.live_upgrade OLD_VENV/bin/whypending EMPTY_FOLDER
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from testbed.broker import Broker
from testbed.control_plane import ControlPlane
from testbed.monitoring import get
from testbed.processes import free_port, wait_until
from tests.cli.support import COMMAND, service
from tests.release.busy_cluster import BusyCluster

# Which release each command runs in each stage. `run` has no topic, so a rollback would lose its records.
PLANS = {
    "analyzer-first": {"analyze": "old new new old new", "watch": "old old new new new"},
    "watcher-first": {"analyze": "old old new old new", "watch": "old new new old new"},
    "run-alone": {"run": "old new new new new"},
}
# Longer than it takes for an autoscaler that is not heard from to be called dead.
STAGE_SECONDS = 190


class Installation:
    def __init__(self, folder, releases, plane, broker):
        folder.mkdir()
        self.folder, self._releases, self._running = folder, releases, {}
        self._cluster = ("--kubeconfig", plane.kubeconfig, "--cluster", "prod")
        self._kafka = ("--kafka", broker.address, "--topic", broker.new_topic_name())
        # Commands must be of the same release as the process that holds the store.
        self._writer = "old"

    def switch(self, command, release, stack, while_down):
        """Restarts the command as this release. A writer that goes back gets the old format's file back."""
        previous, running = self._running.get(command, (None, None))
        if previous == release:
            return
        if running:
            assert running.stop() == 0, running.log
            while_down()
        if command != "watch":
            if (previous, release) == ("new", "old"):
                (self.folder / "whypending.duckdb.wal").unlink(missing_ok=True)
                max(self.folder.glob("whypending.duckdb.v*")).replace(self.folder / "whypending.duckdb")
            self._writer = release
        flags = {"watch": self._kafka + self._cluster, "analyze": self._kafka, "run": self._cluster}[command]
        port, program = free_port(), self._releases[release]
        started = service(command, *flags, "--metrics-listen", port, cwd=self.folder, command=program)
        self._running[command] = release, (running := stack.enter_context(started))
        running.wait_for(lambda: get(port, "/readyz")[0] == 200, "readiness", timeout=180)

    def call(self, *arguments):
        command = [*self._releases[self._writer], *arguments]
        return subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, check=True).stdout

    def column(self, query):
        return [row["it"] for row in json.loads(self.call("sql", query, "--format", "json"))]

    def faults(self, pods, events, causes):
        """Each way in which the store differs from what happened in the cluster."""
        heard = "SELECT epoch(max(ended_at)) AS it FROM coverage WHERE kind IN ('Pod', 'Event') GROUP BY kind"
        now = time.time()
        wait_until(lambda: min(self.column(heard)) > now, 300, what="the store to catch up")
        for table, key, created in (("pod_waits", "pod_uid", pods), ("work.event_facts", "uid", events)):
            lost = created - set(self.column(f"SELECT DISTINCT {key} AS it FROM {table}"))
            yield from (f"{table} lacks {uid}" for uid in lost)
        yield from self.column("SELECT error AS it FROM rejected_records")
        yield from self.column("SELECT pod || ' vanished' AS it FROM pod_waits WHERE outcome = 'abandoned'")
        findings = json.loads(self.call("explain", "--all", "--json"))
        # The made-up autoscaler never answers a pod, so for ten minutes a node may still come for it.
        true_cause = {(name, "waiting_for_node"): cause for name, cause, _ in causes}
        named = [(each["name"], each["root_cause"], each["state"] == "open") for each in findings]
        found = {(name, true_cause.get((name, cause), cause), is_open) for name, cause, is_open in named}
        yield from (f"false finding {each}" for each in found - causes)
        yield from (f"missing finding {each}" for each in causes - found)
        if self._writer == "new":
            status = json.loads(self.call("status", "--json"))
            shown = {each["root_cause"] for part in ("broken", "waiting", "owners") for each in status[part]}
            wrong = shown ^ {cause for _, cause, is_open in named if is_open}
            yield from (f"status is wrong about {cause}" for cause in wrong)


def main(old, folder):
    releases, faults = {"old": [old], "new": COMMAND}, 0
    versions = {subprocess.check_output([*each, "--version"], cwd=folder) for each in releases.values()}
    assert len(versions) == 2, f"both commands are {versions}"
    with ExitStack() as stack:
        plane, broker = stack.enter_context(ControlPlane(folder)), stack.enter_context(Broker(folder))
        cluster = stack.enter_context(BusyCluster(plane).running())
        installations = {name: Installation(folder / name, releases, plane, broker) for name in PLANS}
        for stage in range(len(PLANS["run-alone"]["run"].split())):
            for name, plan in PLANS.items():
                for command, steps in plan.items():
                    installations[name].switch(command, steps.split()[stage], stack, cluster.fix_one)
            cluster.strand()
            cluster.strand()
            time.sleep(STAGE_SECONDS / 2)
            cluster.fix_one()
            for each in installations.values() if stage == 2 else ():
                each.call("rebuild")
            time.sleep(STAGE_SECONDS / 2)
            truth = cluster.truth()
            for name, each in installations.items():
                found = list(each.faults(*truth))
                counts = "{} pods, {} events, {} findings".format(*map(len, truth))
                print(f"stage {stage}, {name}: {counts}, {len(found)} faults", *found, sep="\n  ", flush=True)
                faults += len(found)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).absolute()), Path(sys.argv[2]).absolute()))
