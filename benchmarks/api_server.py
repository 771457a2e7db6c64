"""A stand-in API server that sends 8 KB pods over TLS, faster than a real one could be made to."""

import json
import random
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from testbed.certificates import write_certificate
from testbed.fake_api import FakeApi

_TIME = "2026-01-01T00:00:00Z"


def _container(name: str) -> dict[str, object]:
    resources = {"nvidia.com/gpu": "1", "cpu": "4", "memory": "16Gi"}
    return {
        "name": name,
        "image": "example.com/train:1.2",
        "command": ["python", "train.py"],
        "env": [{"name": f"VAR_{n}", "value": f"value-{n}"} for n in range(32)],
        "resources": {"limits": resources, "requests": resources},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }


def _template() -> bytes:
    names = ("main", "sidecar")
    managed = {f'k:{{"name":"VAR_{n}"}}': {".": {}, "f:name": {}, "f:value": {}} for n in range(24)}
    fields = {"f:spec": {"f:containers": {f'k:{{"name":"{name}"}}': {"f:env": managed} for name in names}}}
    metadata = {
        "name": "train-%(number)d",
        "namespace": "ml",
        "uid": "%(uid)s",
        "resourceVersion": "%(number)d",
        "creationTimestamp": _TIME,
        "labels": {"app": "train", "job-name": "train", "team": "research"},
        "ownerReferences": [
            {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "j", "controller": True}
        ],
        "managedFields": [{"manager": "m", "operation": "Update", "time": _TIME, "fieldsV1": fields}],
    }
    spec = {
        "containers": [_container(name) for name in names],
        "nodeName": "gpu-1",
        "schedulerName": "default-scheduler",
        "nodeSelector": {"pool": "gpu"},
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "tolerations": [{"key": key, "operator": "Exists", "effect": "NoExecute"} for key in "abc"],
    }
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": _TIME}}}
    image = {"image": "example.com/train:1.2", "imageID": "sha256:" + "a" * 64}
    status = {
        "phase": "Running",
        "conditions": [
            {"type": condition, "status": "True", "lastTransitionTime": _TIME}
            for condition in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
        ],
        "containerStatuses": [{"name": name, **running, **image} for name in names],
    }
    pod = {"kind": "Pod", "apiVersion": "v1", "metadata": metadata, "spec": spec, "status": status}
    return json.dumps(pod, separators=(",", ":")).encode()


def pods(count: int) -> Iterator[bytes]:
    template, draw = _template(), random.Random(0)
    for number in range(10, 10 + count):
        yield template % {b"number": number, b"uid": str(UUID(int=draw.getrandbits(128))).encode()}


@contextmanager
def serving(folder: Path) -> Iterator[tuple[FakeApi, Path]]:
    """The server, and a kubeconfig for it."""
    certificate, key = write_certificate(folder, "api")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = FakeApi()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    cluster = {"server": server.url.replace("http", "https"), "certificate-authority": str(certificate)}
    config = {
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    with server:
        yield server, folder / "kubeconfig"
