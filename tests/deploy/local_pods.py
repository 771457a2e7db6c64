"""Runs a pod's container as a local process, since the test control plane has no kubelet.

It has the pod's command, variables, volumes and token and nothing else. Paths and ports are moved.
"""

import base64
import re
import sys
from pathlib import Path

from tests.cli.support import get, service
from tests.servers.processes import free_port


class LocalPod:
    """`moves` are further replacements in the arguments, which stand in for the cluster's DNS."""

    def __init__(self, plane, namespace, spec, folder, moves=None):
        self._plane, self._namespace, self._folder = plane, namespace, folder
        (self._container,) = spec["containers"]
        self._moves = dict(moves or {})
        self.ports, self.paths = {}, {}
        for port in self._container.get("ports", ()):
            self.ports[port["name"]] = free_port()
            self._moves[f"0.0.0.0:{port['containerPort']}"] = f"127.0.0.1:{self.ports[port['name']]}"
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self._container["volumeMounts"]:
            path = self.paths[mount["mountPath"]] = folder / mount["name"]
            path.mkdir(parents=True)
            self._moves[mount["mountPath"]] = str(path)
            for name, text in self._files(volumes[mount["name"]]).items():
                (path / name).write_text(text)
        self.environment = {entry["name"]: self._value(entry) for entry in self._container["env"]}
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

    def run(self):
        """A context manager that gives a `Service`."""
        command, arguments = (map(self._moved, self._container[part]) for part in ("command", "args"))
        return service(*arguments, cwd=self._folder, env=self.environment, command=list(command))

    def passes_its_probes(self):
        probes = (self._container[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness"))
        return all(get(self.ports[probe["port"]], probe["path"])[0] == 200 for probe in probes)
