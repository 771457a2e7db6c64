"""One stuck workload with nodes of its own, and what its owner can do about it."""

import re
from datetime import timedelta

import yaml

from testbed.control_plane import ApiError
from testbed.processes import wait_until
from tests.servers import kubelet

# A limit range applies to every pod of its namespace, so those that are refused have their own.
TEAM, LIMITED = "team", "limited"
RACK = "example.com/rack"
GPU = "nvidia.com/gpu"
_COLLECTIONS = {
    "Pod": "/api/v1/namespaces/{}/pods",
    "Job": "/apis/batch/v1/namespaces/{}/jobs",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets",
}


def situation(cause, namespace=TEAM):
    """Marks a generator over a `Scene`. It makes the trouble, yields, and then does what the fix says."""

    def mark(steps):
        steps.cause, steps.namespace = cause, namespace
        return steps

    return mark


def taint(key, value=None, effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def asking(amounts):
    return {"requests": dict(amounts), "limits": dict(amounts)}


class Scene:
    def __init__(self, plane, steps):
        self.plane, self.cause, self.namespace = plane, steps.cause, steps.namespace
        self.name = steps.__name__.replace("_", "-")
        self.nodes, self.finding, self.steps = [], None, steps(self)

    def node(self, labels=None, **rest):
        name = f"{self.name}-{len(self.nodes)}"
        self.nodes.append(name)
        self.plane.create_node(name, labels={RACK: self.name, **(labels or {})}, **rest)
        return name

    def tenant(self, name, node, amounts=(), labels=None, **container):
        """A pod that already runs there."""
        name = f"{self.name}-{name}"
        main = {"name": "main", "image": "example.com/train:1", "resources": asking(amounts), **container}
        self.plane.create_pod(self.namespace, name, labels=labels, nodeName=node, containers=[main])
        kubelet.run(self.plane, self.namespace, name)
        return name

    def create(self, plural, spec, api="/api/v1"):
        body = {"metadata": {"name": self.name}, "spec": spec}
        self.plane.request("POST", f"{api}/namespaces/{self.namespace}/{plural}", body)

    def wants(self, kind, amounts=(), *, selector=None, replicas=1, suspend=False, **spec):
        """The workload to submit, once every scene has its nodes."""
        self.kind, self.replicas, self.suspend = kind, replicas, suspend
        self.path = f"{_COLLECTIONS[kind].format(self.namespace)}/{self.name}"
        self.container = {"name": "main", "image": "example.com/train:1", "resources": asking(amounts)}
        self.spec = {
            "containers": [self.container],
            "nodeSelector": {RACK: self.name, **(selector or {})},
            "restartPolicy": "Always" if kind == "Deployment" else "Never",
            # No kubelet is there to confirm that a pod has stopped.
            "terminationGracePeriodSeconds": 0,
            **spec,
        }

    def manifest(self):
        labels = {"app": self.name}
        template = {"metadata": {"labels": labels}, "spec": self.spec}
        spec = {
            "Pod": self.spec,
            "Job": {"template": template, "suspend": self.suspend, "parallelism": self.replicas},
            "Deployment": {
                "template": template,
                "replicas": self.replicas,
                "selector": {"matchLabels": labels},
            },
        }
        return {"metadata": {"name": self.name, "labels": labels}, "spec": spec[self.kind]}

    def submit(self):
        self.plane.request("POST", self.path.rpartition("/")[0], self.manifest())

    def refusal(self):
        """What the API server says to such a pod, if it would refuse it."""
        pod = {"metadata": {"name": "trial", "labels": {"app": self.name}}, "spec": self.spec}
        try:
            self.plane.request("POST", f"/api/v1/namespaces/{self.namespace}/pods?dryRun=All", pod)
        except ApiError as error:
            return str(error)
        return None

    def all_of(self, kind):
        path = f"{_COLLECTIONS[kind].format(self.namespace)}?labelSelector=app={self.name}"
        return self.plane.request("GET", path)["items"]

    def placed(self):
        return [node for pod in self.all_of("Pod") if (node := pod["spec"].get("nodeName"))]

    def wait_until_stuck(self):
        if self.suspend:
            wait_until(lambda: "Suspended" in str(self.plane.request("GET", self.path)["status"]), 60)
        if self.cause in ("job_suspended", "scheduler_absent"):
            # Only silence shows these, and it takes minutes.
            self.plane.backdate(self.path, timedelta(minutes=10))
        else:
            wait_until(self._is_turned_down, 60, what=f"{self.name} to be turned down")

    def _is_turned_down(self):
        if pods := self.all_of("Pod"):
            waiting = [pod for pod in pods if not pod["spec"].get("nodeName")]
            return len(pods) == self.replicas and len(waiting) == 1 and waiting[0]["status"].get("conditions")
        path = f"/api/v1/namespaces/{self.namespace}/events?fieldSelector=reason=FailedCreate"
        events = self.plane.request("GET", path)["items"]
        return any(event["involvedObject"]["name"].startswith(self.name) for event in events)

    def among(self, findings):
        own = (each for each in findings if self.name in (each["name"], each["workload"]))
        return [each for each in own if each["state"] == "open"]

    def told(self, pattern, part="fix"):
        """The words that the pattern's groups take from the finding, which must say this."""
        match = re.search(pattern, self.finding[part])
        assert match, f"{pattern!r} is not in: {self.finding[part]}"
        return match.groups() if match.re.groups > 1 else match[match.re.groups]

    def tolerations(self):
        return yaml.safe_load(self.finding["fix"].partition("\n")[2])["tolerations"]

    def ask_for(self, resource, amount):
        for amounts in self.container["resources"].values():
            amounts[resource] = amount

    def apply(self):
        """Brings the changed spec to the cluster, in the way that the fix gives."""
        if self.kind == "Deployment":
            assert "submit it again" not in self.finding["fix"]
            self.plane.request("PUT", self.path, self.manifest())
            return
        self.told("delete it and submit it again")
        self.plane.request("DELETE", self.path, {"propagationPolicy": "Background"})
        wait_until(lambda: not self.plane.exists(self.path) and not self.all_of("Pod"), 60, what=self.path)
        self.submit()

    def patch(self, **spec):
        self.plane.request("PATCH", self.path, {"spec": spec})

    def stop(self, pod):
        self.plane.delete(f"/api/v1/namespaces/{self.namespace}/pods/{pod}")

    def skip_the_backoff(self):
        """A refused controller tries again by itself, ever more rarely. Any change wakes it at once."""
        wait_until(lambda: not self.refusal() or self.all_of("Pod"), 60, what=f"{self.name} to be admitted")
        for each in self.all_of("ReplicaSet"):
            path = f"{_COLLECTIONS['ReplicaSet'].format(self.namespace)}/{each['metadata']['name']}"
            self.plane.request("PATCH", path, {"metadata": {"annotations": {"example.com/woken": "yes"}}})
