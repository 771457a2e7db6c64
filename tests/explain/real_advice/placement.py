"""Pods whose own constraints rule out the nodes."""

from testbed.processes import wait_until
from tests.explain.real_advice.scenes import GPU, situation, taint

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def _rule(sort, app):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {sort: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def _spread(key, **labels):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return [rule | {"labelSelector": {"matchLabels": labels}}]


@situation("untolerated_taint")
def two_taints(scene):
    scene.node(gpus=4, taints=[taint(GPU, "present"), taint("example.com/spot", effect="NoExecute")])
    scene.wants("Job", {GPU: 1})
    yield
    scene.told("add the tolerations below to the pod template of Job two-taints")
    scene.spec["tolerations"] = scene.tolerations()
    scene.apply()


@situation("node_affinity_mismatch")
def slip_in_a_value(scene):
    scene.node({"example.com/model": "nvidia-a100"})
    scene.wants("Job", selector={"example.com/model": "nvidia-a100x"})
    yield
    key, value = scene.told(r"If (\S+)=\S+ is a mistake, correct it in .* to a value that exists \((\S+)\)")
    scene.spec["nodeSelector"][key] = value
    scene.apply()


@situation("node_affinity_mismatch")
def slip_in_a_key(scene):
    scene.node({"example.com/storage-tier": "fast"})
    scene.wants("Deployment", selector={"example.com/storage-teir": "fast"})
    yield
    wrong, key, value = scene.told(r"If (\S+)=\S+ is a mistake, correct it in .*, most likely to (\S+)=(\w+)")
    del scene.spec["nodeSelector"][wrong]
    scene.spec["nodeSelector"][key] = value
    scene.apply()


@situation("node_affinity_mismatch")
def no_such_pool(scene):
    scene.node()
    term = {"matchExpressions": [{"key": "fabric", "operator": "In", "values": ["infiniband"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    scene.wants("Pod", affinity={"nodeAffinity": required})
    yield
    key, value = scene.told(r"If (\S+)=(\S+) is a mistake.* ask the platform team for a node pool with that")
    scene.node({key: value})


@situation("node_affinity_mismatch")
def three_blockers(scene):
    scene.node({"example.com/card": "nvidia-h100"}, gpus=4, taints=[taint(GPU, "present")])
    scene.wants("Job", {GPU: 8, "cpu": 48}, selector={"example.com/card": "nvidia-h100s"})
    yield
    key, value = scene.told(r"If (\S+)=\S+ is a mistake, correct it in .* to a value that exists \((\S+)\)")
    scene.spec["nodeSelector"][key] = value
    scene.spec["tolerations"] = scene.tolerations()
    scene.ask_for(GPU, scene.told(r"lower its request of 8 GPUs, as a whole node has (\d+) GPUs"))
    scene.ask_for("cpu", scene.told(r"lower its request of 48 CPU, as a whole node has (\d+) CPU"))
    scene.apply()


@situation("node_affinity_mismatch")
def two_slips(scene):
    scene.node({"example.com/arch": "sapphire", "example.com/local-disk": "nvme"})
    scene.wants("Pod", selector={"example.com/arch": "saphire", "example.com/localdisk": "nvme"})
    yield
    key, value = scene.told(r"If (\S+)=\S+ is a mistake, correct it in .* to a value that exists \((\S+)\)")
    scene.spec["nodeSelector"][key] = value
    wrong, key, value = scene.told(r"also change (\S+)=\S+ to (\S+)=(\w+)")
    del scene.spec["nodeSelector"][wrong]
    scene.spec["nodeSelector"][key] = value
    scene.apply()


@situation("untolerated_taint")
def unlike_nodes(scene):
    """No node has both the most CPU and the most memory, and the scheduler names only the taint."""
    for cpu, memory in (("64", "64Gi"), ("16", "256Gi")):
        offers = {"cpu": cpu, "memory": memory, "example.com/rdma": "2"}
        scene.node(taints=[taint("team", "ml")], offers=offers)
    scene.wants("Pod", {"cpu": 96, "memory": "512Gi", "example.com/rdma": 4})
    yield
    scene.spec["tolerations"] = scene.tolerations()
    scene.ask_for("cpu", scene.told(r"of 96 CPU, as a whole node has (\d+) CPU"))
    scene.ask_for("memory", scene.told(r"of 512Gi of memory, as a whole node has (\S+) of memory"))
    amount, resource = scene.told(r"of 4 example.com/rdma, as a whole node has (\d+) (\S*\w)")
    scene.ask_for(resource, amount)
    scene.apply()


@situation("pod_affinity_conflict")
def replicas_apart(scene):
    scene.node(), scene.node()
    scene.wants("Deployment", replicas=3, affinity=_rule("podAntiAffinity", scene.name))
    yield
    scene.told(rf"than there are values of {HOST} \(2\), or ask the platform team for more")
    scene.node()


@situation("pod_affinity_conflict")
def replicas_may_share(scene):
    scene.node()
    scene.wants("Deployment", replicas=2, affinity=_rule("podAntiAffinity", scene.name))
    yield
    scene.told("make the anti-affinity preferred in the pod template of Deployment replicas-may-share")
    scene.told("scale it to zero first")
    scene.patch(replicas=0)
    wait_until(lambda: not scene.all_of("Pod"), 60, what="the old pods to go")
    rules = scene.spec["affinity"]["podAntiAffinity"]
    [term] = rules.pop("requiredDuringSchedulingIgnoredDuringExecution")
    rules["preferredDuringSchedulingIgnoredDuringExecution"] = [{"weight": 100, "podAffinityTerm": term}]
    scene.apply()


@situation("pod_affinity_conflict")
def nobody_to_join(scene):
    node = scene.node()
    scene.wants("Pod", affinity=_rule("podAffinity", "cache"))
    yield
    key, value = scene.told(r"Start the pods with (\S+)=(\w+)")
    scene.tenant("peer", node, labels={key: value})


@situation("topology_spread")
def one_zone_is_full(scene):
    labels = {"spread": scene.name}
    scene.tenant("first", scene.node({ZONE: "east"}), labels=labels)
    scene.tenant("second", scene.nodes[0], labels=labels)
    scene.tenant("other", scene.node({ZONE: "west"}), {"cpu": 32})
    scene.wants("Pod", {"cpu": 1}, topologySpreadConstraints=_spread(ZONE, **labels))
    yield
    key, value = scene.told(r"Ask the platform team for room on a node with (\S+)=(\w+)")
    scene.node({key: value})


@situation("topology_spread")
def nothing_to_spread_over(scene):
    node = scene.node()
    scene.wants("Pod", topologySpreadConstraints=_spread("example.com/row", app=scene.name))
    yield
    key = scene.told(r"ask the platform team to label the nodes with (\S*\w)")
    scene.plane.request("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": {key: "one"}}})


@situation("host_port_conflict")
def port_is_taken(scene):
    scene.tenant("holder", scene.node(), ports=[{"containerPort": 80, "hostPort": 8080}])
    scene.wants("Pod")
    scene.container["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    yield
    scene.told("Give port-is-taken another host port")
    scene.container["ports"][0]["hostPort"] = int(scene.told(r"host port \D*(\d+)", "summary")) + 1
    scene.apply()
