"""What a DRA driver and its users create, for the real scheduler to allocate."""

from contextlib import contextmanager

DRA_DRIVER = "gpu.nvidia.com"
_API = "/apis/resource.k8s.io/v1"


@contextmanager
def offered(plane, node, gpus):
    devices = [{"name": f"gpu-{n}", "attributes": {"type": {"string": "gpu"}}} for n in range(gpus)]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRA_DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    with _created(plane, "deviceclasses", DRA_DRIVER, {}), _created(plane, "resourceslices", node, spec):
        yield


@contextmanager
def claim_template(plane, namespace, gpus):
    """Gives the `resourceClaims` of a pod that uses it."""
    name, requests = (
        f"gpus-{gpus}",
        [{"name": "gpus", "exactly": {"deviceClassName": DRA_DRIVER, "count": gpus}}],
    )
    spec = {"spec": {"devices": {"requests": requests}}}
    with _created(plane, f"namespaces/{namespace}/resourceclaimtemplates", name, spec):
        yield [{"name": "gpus", "resourceClaimTemplateName": name}]


@contextmanager
def _created(plane, plural, name, spec):
    plane.request("POST", f"{_API}/{plural}", {"metadata": {"name": name}, "spec": spec})
    try:
        yield
    finally:
        plane.delete(f"{_API}/{plural}/{name}")
