"""Pod templates: what a pod requests, and which team it belongs to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from whypending.simulate.world.clouds import GPU, Taint
from whypending.simulate.world.pool_specs import PoolSpec
from whypending.simulate.world.times import Json

TEAM_LABEL = "team"
# Two teams share a namespace, so that the label and the namespace give different answers.
NAMESPACES = {"vision": "vision", "speech": "speech", "llm": "research", "robotics": "research", "ads": "ads"}
PRIORITY_CLASSES = {-10: "placeholder", 100: "batch", 1000: "production"}
_APPS = {
    "vision": ("segmenter", "detector"),
    "speech": ("asr", "tts"),
    "llm": ("pretrain", "finetune"),
    "robotics": ("policy", "rollout"),
    "ads": ("ranker", "embedder"),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Template:
    app: str
    team: str
    namespace: str
    image: str
    cores: int
    memory_gi: int
    gpus: int
    selector: dict[str, str]
    tolerates: tuple[Taint, ...]
    priority: int = 0
    scheduler: str = "default-scheduler"
    host_port: int | None = None
    # Required anti-affinity to the pods of the same app.
    one_per_node: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    extra_spec: Json = field(default_factory=dict)
    excluded_reason: str | None = None

    def but(self, **changes: Any) -> "Template":
        return replace(self, **changes)

    @cached_property
    def spec(self) -> Json:
        container: Json = {"name": "main", "image": self.image}
        if self.cores:
            requests = {"cpu": str(self.cores), "memory": f"{self.memory_gi}Gi"}
            gpus = {GPU: str(self.gpus)} if self.gpus else {}
            container["resources"] = {"requests": requests | gpus, **({"limits": gpus} if gpus else {})}
        if self.host_port:
            container["ports"] = [{"containerPort": self.host_port, "hostPort": self.host_port}]
        spec: Json = {"containers": [container], "schedulerName": self.scheduler, "priority": self.priority}
        if self.selector:
            spec["nodeSelector"] = self.selector
        if self.tolerates:
            spec["tolerations"] = [
                {"key": taint.key, "operator": "Exists", "effect": taint.effect} for taint in self.tolerates
            ]
        if self.priority in PRIORITY_CLASSES:
            spec["priorityClassName"] = PRIORITY_CLASSES[self.priority]
        if self.one_per_node:
            term = {
                "labelSelector": {"matchLabels": {"app": self.app}},
                "topologyKey": "kubernetes.io/hostname",
            }
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return spec | self.extra_spec


def template_for(pool: PoolSpec, gpus: int | None = None, *, team: str | None = None) -> Template:
    """Some team's pod that fits this pool and no other. By default it takes all of a node's GPUs."""
    random = pool.scene.random
    team = team or random.choices(list(NAMESPACES), (3, 2, 4, 1, 2))[0]
    app = random.choice(_APPS[team])
    gpus = pool.machine.gpus if gpus is None else gpus
    return Template(
        app=app,
        team=team,
        namespace=NAMESPACES[team],
        image=f"registry.example.com/{app}:1.{random.randint(2, 4)}",
        cores=4 * gpus or 1,
        memory_gi=32 * gpus or 2,
        gpus=gpus,
        selector=pool.selector,
        tolerates=tuple(taint for taint in pool.taints if taint.effect != "PreferNoSchedule"),
        priority=random.choice((0, 0, 100, 1000)),
    )
