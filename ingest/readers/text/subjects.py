"""The object that some text is about, as a table or the command above it names it."""

import re
from typing import NamedTuple

from whypending.ingest.decoding.events import subject_kind
from whypending.model.kinds import BY_NAME, KINDS


class Subject(NamedTuple):
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None


class Command(NamedTuple):
    verb: str
    subject: Subject
    # The command reads a controller's log, whose lines are about other objects than the controller's pod.
    is_for_a_controller: bool = False


_OTHER_KINDS = (
    "Deployment ReplicaSet StatefulSet ReplicationController CronJob PersistentVolume Ingress Endpoints "
    "HorizontalPodAutoscaler PodGroup RayCluster RayJob RayService PyTorchJob TFJob "
    "LeaderWorkerSet Notebook Secret"
)
_SHORT_NAMES = {
    "po": "Pod",
    "no": "Node",
    "cm": "ConfigMap",
    "ds": "DaemonSet",
    "pvc": "PersistentVolumeClaim",
    "pv": "PersistentVolume",
    "sc": "StorageClass",
    "svc": "Service",
    "deploy": "Deployment",
    "rs": "ReplicaSet",
    "sts": "StatefulSet",
    "hpa": "HorizontalPodAutoscaler",
    "quota": "ResourceQuota",
}
KIND_NAMES = frozenset({kind.kind for kind in KINDS} | set(_OTHER_KINDS.split()))
_SPELLINGS = {f"{kind.lower()}{end}": kind for kind in KIND_NAMES for end in ("", "s", "es")} | _SHORT_NAMES

NAME = r"[A-Za-z0-9][\w.:-]{0,252}"
# A prompt is whatever ends in one of these signs, with room after it for a theme's folder and branch.
_PROMPT = r"[^\"']{0,200}?[$#%>\u276f\u279c\u03bb\xbb+].{0,60}?"
_KUBECTL = r"(?<![\w-])(?:sudo |microk8s[ .]|k3s )?(?:kubectl(?:\.exe)?|oc|k|kc) ++(?=[a-z-])"
_COMMAND = re.compile(rf"\s*+(?:{_PROMPT})?{_KUBECTL}(.*)")
_SHELL_LINE = re.compile(
    r"(?:\([\w.-]++\) )?(?:\[?[\w.-]++@[\w.-]++[: ][^$#%]{0,200}[$#%]|PS [^>]{1,200}>|\$>?|\u276f)(?: |$)"
)
_CONTROLLERS = re.compile(r"autoscaler|scheduler|karpenter|kueue|jobset|controller")
_VERBS = frozenset(
    {"describe", "get", "logs", "events", "apply", "create", "delete", "exec", "cluster-info", "top"}
)
_FLAGS_WITH_VALUE = frozenset(
    {"-c", "--container", "-l", "--selector", "-o", "--output", "--context", "--kubeconfig", "--tail"}
    | {"--sort-by", "--field-selector", "--since", "--types"}
)


def spell_kind(text: str, reason: str = "") -> str | None:
    """`pods`, `po` or `job.batch` as a record's kind, if it is a kind that is known."""
    name, _, group = text.partition(".")
    kind = _SPELLINGS.get(name.lower())
    return subject_kind(kind, f"{group}/" if "." in group else None, reason)


def is_namespaced(kind: str | None) -> bool:
    return BY_NAME[kind].namespaced if kind in BY_NAME else kind != "PersistentVolume"


def parse_command(line: str) -> Command | None:
    """The shell line that this is, if it is one, and what its kubectl command asks about."""
    match = _COMMAND.match(line) if len(line) < 1000 and ("k" in line or "oc " in line) else None
    words, namespace = _arguments(match[1]) if match else ([], None)
    if not words or words[0] not in _VERBS:
        return Command("", Subject()) if _SHELL_LINE.match(line) else None
    verb, *targets = words
    if verb == "logs" and targets and "/" not in targets[0]:
        targets.insert(0, "pod")
    targets = [part for target in targets for part in target.split("/", 1)]
    kind = spell_kind(targets[0]) if targets else None
    name = targets[1] if kind and len(targets) == 2 and re.fullmatch(NAME, targets[1]) else None
    subject = Subject(kind, namespace if is_namespaced(kind) else None, name)
    return Command(verb, subject, bool(_CONTROLLERS.search(name or line)))


def _arguments(text: str) -> tuple[list[str], str | None]:
    words, namespace = [], None
    rest = iter(re.split(r"[|;>&]", text)[0].split())
    for word in rest:
        flag, _, value = word.partition("=")
        if flag in ("-n", "--namespace"):
            namespace = (value or next(rest, "")).strip("\"'")
        elif word in _FLAGS_WITH_VALUE:
            next(rest, None)
        elif word == "--for":
            continue
        elif flag == "--for" or not word.startswith("-"):
            words.append((value if flag == "--for" else word).strip("\"'"))
    return words, namespace if namespace and re.fullmatch(NAME, namespace) else None
