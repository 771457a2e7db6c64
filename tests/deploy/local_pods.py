"""Runs a pod's container as a local process, since the test control plane has no kubelet.

It has the pod's command, variables, volumes and token and nothing else. Paths and ports are moved.
"""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from testbed.monitoring import get
from testbed.processes import free_port
from tests.cli.support import service


class LocalPod:
    """One container of the pod, by default the first.

    `moves` are further replacements in the arguments, which stand in for the cluster's DNS. A claim is a
    folder under `root` that outlives the pod.
    """

    def __init__(self, plane, namespace, spec, root, moves=None, container=None):
        folder = Path(tempfile.mkdtemp(dir=root))
        self._plane, self._namespace, self._folder = plane, namespace, folder
        containers = spec["containers"] + spec.get("initContainers", [])
        self._container = next(each for each in containers if container in (None, each["name"]))
        self._moves = dict(moves or {})
        self.ports, self.paths = {}, {}
        for port in self._container.get("ports", ()):
            self.ports[port["name"]] = free_port()
            self._moves[f"0.0.0.0:{port['containerPort']}"] = f"127.0.0.1:{self.ports[port['name']]}"
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self._container["volumeMounts"]:
            claim = volumes[mount["name"]].get("persistentVolumeClaim")
            path = root / "claims" / claim["claimName"] if claim else folder / mount["name"]
            path.mkdir(parents=True, exist_ok=True)
            self.paths[mount["mountPath"]] = path
            self._moves[mount["mountPath"]] = str(path)
            for name, text in self._files(volumes[mount["name"]]).items():
                (path / name).write_text(text)
        self.environment = {entry["name"]: self._value(entry) for entry in self._container.get("env", ())}
        self.environment["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        if spec["automountServiceAccountToken"]:
            token = plane.create_token(namespace, spec["serviceAccountName"])
            self.environment["KUBECONFIG"] = str(plane.write_kubeconfig(folder / "account", token=token))

    def _data(self, plural, name):
        data = self._plane.request("GET", f"/api/v1/namespaces/{self._namespace}/{plural}/{name}")["data"]
        return {k: base64.b64decode(v).decode() for k, v in data.items()} if plural == "secrets" else data

    def _files(self, volume):
        if "configMap" in volume:
            return self._data("configmaps", volume["configMap"]["name"])
        return self._data("secrets", volume["secret"]["secretName"]) if "secret" in volume else {}

    def _value(self, entry):
        if "value" in entry:
            return self._moved(entry["value"])
        reference = entry["valueFrom"]["secretKeyRef"]
        return self._data("secrets", reference["name"])[reference["key"]]

    def _moved(self, text):
        longest_first = sorted(self._moves, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), lambda match: self._moves[match[0]], text)

    def _command(self):
        return [self._moved(word) for word in self._container["command"] + self._container["args"]]

    def run(self):
        """A context manager that gives a `Service`."""
        # `service` names the log after its first argument, which must therefore be no path.
        program, *arguments = self._command()
        return service(*arguments, cwd=self._folder, env=self.environment, command=[program])

    def finish(self):
        """For a container that ends by itself."""
        options = {"cwd": self._folder, "env": self.environment, "capture_output": True, "text": True}
        return subprocess.run(self._command(), timeout=120, check=False, **options)

    def passes_its_probes(self):
        probes = (self._container[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness"))
        return all(get(self.ports[probe["port"]], probe["path"])[0] == 200 for probe in probes)
