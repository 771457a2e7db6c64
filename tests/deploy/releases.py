"""A release on the real control plane."""

from contextlib import contextmanager

from tests.deploy.charts import CHART, RELEASE, helm, pod_spec
from tests.deploy.local_pods import LocalPod


@contextmanager
def installed(plane, namespace, chart=CHART, **values):
    where = ("--namespace", namespace)
    helm("install", RELEASE, chart, *where, values=values, kubeconfig=plane.kubeconfig)
    try:
        yield
    finally:
        helm("uninstall", RELEASE, *where, kubeconfig=plane.kubeconfig)


def upgrade(plane, namespace, **values):
    flags = ("--namespace", namespace, "--reuse-values")
    return helm("upgrade", RELEASE, CHART, *flags, values=values, kubeconfig=plane.kubeconfig)


def local_pod(plane, namespace, root, path="apps/v1/deployments", name=RELEASE, moves=None, container=None):
    group, _, plural = path.rpartition("/")
    workload = plane.request("GET", f"/apis/{group}/namespaces/{namespace}/{plural}/{name}")
    return LocalPod(plane, namespace, pod_spec(workload), root, moves, container)


def put(plane, namespace, plural, name, data):
    body = {"metadata": {"name": name}, "stringData" if plural == "secrets" else "data": data}
    plane.request("POST", f"/api/v1/namespaces/{namespace}/{plural}", body)


def pods_in(plane, namespace):
    return plane.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
