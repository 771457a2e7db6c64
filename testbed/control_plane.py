"""A real Kubernetes control plane on loopback: etcd, API server, scheduler and controllers; no kubelet."""

import http.client
import json
import secrets
import ssl
import subprocess
from datetime import UTC, datetime

from testbed.certificates import write_certificate
from testbed.processes import Process, free_port, is_listening, wait_until
from testbed.programs import find_program

_RBAC = "/apis/rbac.authorization.k8s.io/v1"


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


def timestamp(moment=None):
    return (moment or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


class ControlPlane:
    """Use as a context manager. `kubeconfig` is an administrator's, with the context `test`."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.certificate, self.key = write_certificate(folder, "apiserver")
        self._tls = ssl.create_default_context(cafile=self.certificate)
        self.kubeconfig = self.write_kubeconfig(folder / "admin.kubeconfig")
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self._etcd_port = free_port()
        self._etcd_url, peer = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{free_port()}"
        self._etcd = self._process(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self._api_server = self._process(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.certificate}",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
        )
        client = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self._scheduler = self._process("kube-scheduler", *client)
        self._controllers = self._process(
            "kube-controller-manager",
            *client,
            # With no kubelet, nodes would soon be marked unreachable.
            "--node-monitor-grace-period=24h",
            "--node-startup-grace-period=24h",
            f"--flex-volume-plugin-dir={folder}/flex",
        )

    def _process(self, program, *flags):
        return Process([find_program(program), *flags], self.folder / f"{program}.log")

    def __enter__(self):
        try:
            self._etcd.start()
            self._etcd.wait_until(lambda: is_listening(self._etcd_port))
            self.start_api_server()
            self._wait_for_account("default")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill_api_server()
        self._etcd.kill()

    def kill_api_server(self):
        # Its clients go too: started afresh, they work sooner than after their own back-off.
        for process in (self._controllers, self._scheduler, self._api_server):
            process.kill()

    def start_api_server(self):
        self._api_server.start()
        self._api_server.wait_until(lambda: is_listening(self.port) and self.exists("/readyz"))
        self._scheduler.start()
        self._controllers.start()

    def restart_api_server(self):
        self.kill_api_server()
        self.start_api_server()

    def compact(self):
        """Drops etcd's history, which expires the resource versions that were read from it."""
        revision = self.request("GET", "/api/v1/events?limit=1")["metadata"]["resourceVersion"]
        command = [find_program("etcdctl"), f"--endpoints={self._etcd_url}", "compact", revision]
        subprocess.run(command, check=True, capture_output=True)

    def backdate(self, path, by):
        """Makes a namespaced object older. The API server sets that time itself, so this goes to etcd."""
        stored = self.request("GET", path)
        del stored["metadata"]["resourceVersion"]
        then = timestamp(datetime.now(UTC) - by)
        stored["metadata"]["creationTimestamp"] = then
        for condition in stored["status"].get("conditions", []):
            condition["lastTransitionTime"] = then
        namespace, plural, name = path.split("/")[-3:]
        key = f"/registry/{plural}/{namespace}/{name}"
        command = [find_program("etcdctl"), f"--endpoints={self._etcd_url}", "put", key, json.dumps(stored)]
        subprocess.run(command, check=True, capture_output=True)

    def write_kubeconfig(self, path, *, contexts=("test",), token=None, user=None, url=None, namespace=None):
        """`user` is a whole kubeconfig user entry, in place of a token."""
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        context = {"cluster": "test", "user": "test"} | ({"namespace": namespace} if namespace else {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": contexts[0],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": token or self.token}}],
            "contexts": [{"name": name, "context": context} for name in contexts],
        }
        path.write_text(json.dumps(config))
        return path

    def request(self, method, path, body=None):
        """Returns the parsed answer. A PATCH is a JSON merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status >= 400:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def exists(self, path):
        try:
            self.request("GET", path)
        except (ApiError, OSError):
            return False
        return True

    def delete(self, path):
        self.request("DELETE", path, {"gracePeriodSeconds": 0})

    def kubectl(self, *arguments, stdin=None):
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/kubectl"]
        command = [find_program("kubectl"), *own, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def _wait_for_account(self, namespace):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/default"
        wait_until(lambda: self.exists(path), 90, what=path)

    def create_namespace(self, name=None, labels=None):
        """Returns the name, once pods can be created there."""
        name = name or f"test-{secrets.token_hex(4)}"
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self._wait_for_account(name)
        return name

    def create_node(self, name, *, gpus=0, labels=None, taints=(), provider_id=None, ready=True, offers=None):
        """A node that is ready is returned only once the controller has lifted its not-ready taint."""
        resources = {"cpu": "32", "memory": "128Gi", "pods": "110", **(offers or {})}
        if gpus:
            resources["nvidia.com/gpu"] = str(gpus)
        now = timestamp()
        condition = {
            "type": "Ready",
            "status": str(ready),
            "lastHeartbeatTime": now,
            "lastTransitionTime": now,
        }
        node = {
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
            "spec": {"taints": list(taints), "providerID": provider_id},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [condition]},
        }
        created = self.request("POST", "/api/v1/nodes", node)
        if ready:
            path = f"/api/v1/nodes/{name}"
            wait_until(lambda: "not-ready" not in str(self.request("GET", path)["spec"]), 60, what=path)
        return created

    def create_pod(self, namespace, name, *, gpus=0, labels=None, **spec):
        """Further keywords go into the spec, as in `nodeSelector={...}`."""
        container = {"name": "main", "image": "example.com/train:1"}
        if gpus:
            container["resources"] = {"limits": {"nvidia.com/gpu": str(gpus)}}
        pod = {"metadata": {"name": name, "labels": labels}, "spec": {"containers": [container], **spec}}
        return self.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod)

    def create_event(self, about, reason, message, *, component="cluster-autoscaler", warning=False, at=None):
        """An event as the older recorder writes it, about an object that another method returned."""
        metadata = about["metadata"]
        subject = {key: metadata.get(key) for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"generateName": f"{metadata['name']}-"},
            "involvedObject": {"kind": about["kind"], "apiVersion": about["apiVersion"], **subject},
            "reason": reason,
            "message": message,
            "type": "Warning" if warning else "Normal",
            "source": {"component": component},
            "firstTimestamp": timestamp(at),
            "lastTimestamp": timestamp(at),
            "count": 1,
        }
        return self.request("POST", f"/api/v1/namespaces/{subject['namespace'] or 'default'}/events", event)

    def create_crd(self, group, kind, plural, *, version="v1", namespaced=True):
        """A definition that takes any content. Returns the path that deletes it."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        self.request("POST", definitions, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        wait_until(lambda: self.exists(f"/apis/{group}/{version}/{plural}"), what=plural)
        return f"{definitions}/{plural}.{group}"

    def create_token(self, namespace, account="default"):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def grant(self, namespace, resources, *, cluster_wide=True, verbs=("list", "watch")):
        """Lets the namespace's default account read these. Returns the path that withdraws it."""
        name = f"grant-{secrets.token_hex(4)}"
        kind, base = ("ClusterRole", _RBAC) if cluster_wide else ("Role", f"{_RBAC}/namespaces/{namespace}")
        rule = {"apiGroups": ["*"], "resources": list(resources), "verbs": list(verbs)}
        self.request("POST", f"{base}/{kind.lower()}s", {"metadata": {"name": name}, "rules": [rule]})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
        }
        self.request("POST", f"{base}/{kind.lower()}bindings", binding)
        return f"{base}/{kind.lower()}bindings/{name}"

    def clear(self):
        """Deletes every workload, pod, node and event, so that one test's leavings do not sway the next."""
        workloads = [("/apis/apps/v1", it) for it in ("deployments", "replicasets", "statefulsets")]
        for api, resource in (
            *workloads,
            ("/apis/batch/v1", "jobs"),
            ("/api/v1", "pods"),
            ("/api/v1", "events"),
        ):
            items = self.request("GET", f"{api}/{resource}")["items"]
            for namespace in {item["metadata"]["namespace"] for item in items}:
                self.delete(f"{api}/namespaces/{namespace}/{resource}")
        self.delete("/api/v1/nodes")
