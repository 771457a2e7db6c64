"""Fills the catalogue's templates: plainly in prose, and quoted for the shell in commands."""

import re
from collections.abc import Mapping
from functools import lru_cache
from string import Formatter

from whypending.explain.load.cases import Case
from whypending.explain.wording import capitalised, group_name, search
from whypending.model.machines import EC2_INSTANCE
from whypending.model.text import shell_word

Values = Mapping[str, str | None]

# The words that stand for a cloud's own names in the catalogue's commands.
_CLOUD_WORD = re.compile(r"(?<= )(ZONE|REGION|VM|INSTANCE_ID|NODE_RESOURCE_GROUP)(?= |$)")
_NODE_LABEL = "\"$(kubectl get nodes -o 'jsonpath={{.items[0].metadata.labels.%s}}')\""
# Where a name is not on record, the command looks it up itself.
_LOOK_UPS = {
    "REGION": _NODE_LABEL % r"topology\.kubernetes\.io/region",
    # A node label has this too, but cut to 63 characters, so read it from the provider id.
    "NODE_RESOURCE_GROUP": "\"$(kubectl get nodes -o 'jsonpath={{.items[0].spec.providerID}}' "
    '| cut -d/ -f7)"',
    "INSTANCE_ID": '"$(aws autoscaling describe-auto-scaling-groups --auto-scaling-group-names {group} '
    "--query 'AutoScalingGroups[0].Instances[-1].InstanceId' --output text)\"",
    "VM": '"$(gcloud compute instance-groups managed list-instances {group} --zone {ZONE} --limit 1 '
    "--format 'value(instance.basename())')\"",
}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<open>['"])""")
_UNNAMED = {"namespace": "its namespace", "node": "the node", "group": "the node group"}


def prose(template: str, values: Values) -> str:
    """A sentence with the subject's names, or with plain words where they are not on record."""
    filled = {key: value or _UNNAMED.get(key, "") for key, value in values.items()}
    if values["name"]:
        return template.format_map(filled)
    kind = values["kind"] or "Pod"
    filled["name"] = f"the {'pod' if kind == 'Pod' else kind}"
    if kind == "Pod":
        template = template.replace("the pods of {kind} {name}", "pods")
    return capitalised(template.replace("{kind} {name}", "{name}").format_map(filled))


def cloud_names(case: Case) -> dict[str, str | None]:
    """The names that a cloud's own commands need, as far as the case's scale-up gives them."""
    scale_up = case.scale_up
    group = (scale_up and scale_up.node_group) or case.node_group
    zone = scale_up.zone if scale_up else search(r"/zones/([^/]+)/", [group or ""])
    ids = (scale_up and scale_up.provider_ids) or ()
    # Only a machine that has not joined is worth a look at its console.
    absent = ids if scale_up and not scale_up.joined_nodes else ()
    return {
        # A Karpenter pool is not an instance group in the cloud, so the cloud's commands cannot use its name.
        "group": group_name(group) if group and not (scale_up and scale_up.claim) else None,
        "ZONE": zone,
        "REGION": search(r"^(.+)-[a-z0-9]$", [zone or ""]),
        "VM": search(r"^gce://.*/([^/]+)$", absent),
        "INSTANCE_ID": search(EC2_INSTANCE, [*absent, case.message]),
        "NODE_RESOURCE_GROUP": search(r"(?i)/resourceGroups/([^/]+)/", ids),
    }


def command(template: str, values: Values) -> str | None:
    """The command with every name as one shell word, or `None` if it needs a name that is not known."""
    if not values.get("namespace"):
        # Without the flag, kubectl uses the namespace that a paste was most likely taken in.
        template = template.replace(" -n {namespace}", "")
    if flags := "".join(f" --{name} {{{name}}}" for name in ("kubeconfig", "context") if values.get(name)):
        template = template.replace("kubectl", f"kubectl{flags}")
    pieces = []
    for literal, field, in_quotes in _parsed(template):
        pieces.append(literal)
        if field is None:
            continue
        value = values.get(field)
        if not value and field in _LOOK_UPS:
            word = command(_LOOK_UPS[field], values)
        elif not value or value.startswith("-"):
            return None
        else:
            word = shell_word(value)
            # A value that needs shell quoting cannot go inside the template's own quotes, so drop the
            # command.
            word = None if in_quotes and word != value else word
        if word is None:
            return None
        pieces.append(word)
    return "".join(pieces)


@lru_cache(maxsize=1024)
def _parsed(template: str) -> list[tuple[str, str | None, bool]]:
    parts, before = [], ""
    for literal, field, _, _ in Formatter().parse(_CLOUD_WORD.sub(r"{\1}", template)):
        before += literal
        parts.append((literal, field, any(match["open"] for match in _QUOTED.finditer(before))))
    return parts
