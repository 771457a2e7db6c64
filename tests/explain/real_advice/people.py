"""Someone with a kubeconfig, who asks `explain` and pastes its checks into a shell."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import whypending
from testbed.programs import find_program

CONTEXT = "prod"


class Person:
    """An administrator, or with a namespace someone who has only the built-in role `view` there."""

    def __init__(self, plane, namespace=None):
        self.namespace, self.findings, self.outcomes = namespace, [], {}
        self.home = plane.folder / (namespace or "admin")
        self.home.mkdir()
        token = None
        if namespace:
            plane.kubectl("create", "serviceaccount", "viewer", "-n", namespace)
            role = ("--clusterrole=view", f"--serviceaccount={namespace}:viewer")
            plane.kubectl("create", "rolebinding", "viewer", "-n", namespace, *role)
            token = plane.create_token(namespace, "viewer")
        path = plane.write_kubeconfig(self.home / "config", contexts=(CONTEXT,), token=token)
        # With no current context, a check that does not name its own cannot work.
        config = json.loads(path.read_text()) | {"current-context": ""}
        path.write_text(json.dumps(config))
        self._environment = os.environ | {
            "HOME": str(self.home),
            "KUBECONFIG": str(path),
            # Where kubectl turns without a context, in place of port 8080.
            "KUBERNETES_MASTER": plane.url,
            "PATH": f"{Path(find_program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(Path(whypending.__file__).parents[1]),
        }

    def look(self, target=None):
        """Asks, and runs each new check at once, while the trouble lasts."""
        scope = (["-n", self.namespace] if self.namespace else []) + ([target] if target else [])
        done = self._run(
            sys.executable, "-m", "whypending", "explain", "--context", CONTEXT, "--json", *scope
        )
        assert done.returncode == 0, done.stderr
        findings = json.loads(done.stdout)
        self.findings += findings
        printed = {check for each in findings for check in each["checks"] if check.startswith("kubectl")}
        with ThreadPoolExecutor(2) as pool:
            new = sorted(printed.difference(self.outcomes))
            self.outcomes |= zip(new, pool.map(self._paste, new), strict=True)
        return findings

    def _paste(self, check):
        # Without pipefail, grep would hide that kubectl failed.
        return self._run("bash", "-o", "pipefail", "-c", check)

    def _run(self, *command):
        return subprocess.run(
            command, env=self._environment, cwd=self.home, capture_output=True, text=True, check=False
        )
