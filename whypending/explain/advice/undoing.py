"""A change in words, with the command that puts it back."""

import json
import re

from whypending.explain import wording
from whypending.explain.advice import templates
from whypending.explain.advice.checks import Access
from whypending.explain.findings import Change
from whypending.explain.load.changes import Edit, Rollout
from whypending.model import packed
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL

_MOST_NAMES = 20
_RESOURCES = {KARPENTER_POOL: "nodepools.karpenter.sh", COREWEAVE_POOL: "nodepools.compute.coreweave.com"}


def described(rollout: Rollout, access: Access) -> Change:
    edit = rollout.edit
    return Change(
        changed_at=edit.changed_at,
        gap_started_at=edit.gap_started_at,
        kind=edit.kind,
        namespace=edit.namespace,
        names=rollout.names,
        field=edit.field,
        before=edit.before,
        after=edit.after,
        changed_by=edit.changed_by,
        summary=f"{_who(rollout)}: {_what(edit)}{f', by {edit.changed_by}' if edit.changed_by else ''}",
        undone_at=rollout.undone_at,
        undo=None if rollout.undone_at else _undo(rollout, access),
    )


def _who(rollout: Rollout) -> str:
    edit = rollout.edit
    if edit.kind == "Node":
        return wording.named("node", rollout.names, 2)
    return f"{wording.kind_name(edit.kind)} {'/'.join(filter(None, (edit.namespace, edit.name)))}"


def _what(edit: Edit) -> str:
    field, before, after = edit.field.replace("_", " "), edit.before, edit.after
    if edit.field == "unschedulable":
        return "cordoned" if edit.restricts else "uncordoned"
    if before is None or after is None:
        return f"{field} {after} added" if after else f"{field} {before} removed" if before else field
    # Do not repeat the shared prefix, such as the image's name or the limit's resource.
    stem = re.sub("[^:=]*$", "", before)
    if not after.startswith(stem):
        return f"{field} {before} -> {after}"
    old = before.rpartition("/")[2] if edit.field == "image" else before
    return f"{field} {old} -> {after.removeprefix(stem)}"


def _undo(rollout: Rollout, access: Access) -> str | None:
    edit = rollout.edit
    template, argument = _of_nodes(edit) if edit.kind == "Node" else _of_an_object(edit)
    if template is None or not 0 < len(rollout.remaining) <= _MOST_NAMES or "[redacted]" in (argument or ""):
        return None
    names = {f"name{number}": name for number, name in enumerate(rollout.remaining)}
    values = {"namespace": edit.namespace, "context": access.context, "kubeconfig": access.kubeconfig}
    template = template.replace("{names}", " ".join(f"{{{key}}}" for key in names))
    return templates.command(template, {**values, **names, "argument": argument})


def _of_nodes(edit: Edit) -> tuple[str | None, str | None]:
    match edit.field:
        case "unschedulable":
            return f"kubectl {'uncordon' if edit.restricts else 'cordon'} {{names}}", None
        case "taint":
            [taint] = packed.taints(edit.after or edit.before)
            return "kubectl taint nodes {names} {argument}", f"{taint}{'-' if edit.after else ''}"
        case "label":
            removal = f"{(edit.after or '').partition('=')[0]}-"
            return "kubectl label nodes {names} --overwrite {argument}", edit.before or removal
    return None, None


def _of_an_object(edit: Edit) -> tuple[str | None, str | None]:
    """The undo command's template and argument.

    There is none for a node image or a group's size, which are changed in the cloud, or for a ClusterQueue's
    quota, which is nested in a list.
    """
    resource = _RESOURCES.get(edit.kind, edit.kind.lower())
    if edit.field in ("image", "revision"):
        return f"kubectl rollout undo {resource} {{names}} -n {{namespace}}", None
    name = (edit.before or edit.after or "").partition("=")[0]
    old = edit.before and edit.before.partition("=")[2]
    spec: object
    if edit.field == "stop_policy":
        spec = {"stopPolicy": edit.before}
    elif (edit.kind, edit.field) == ("ResourceQuota", "quota"):
        spec = {"hard": {name: old}}
    elif (edit.kind, edit.field) == (KARPENTER_POOL, "limit"):
        spec = {"limits": {name: old}}
    elif (edit.kind, edit.field) == (COREWEAVE_POOL, "limit") and old and old.isdecimal():
        spec = {"maxNodes": int(old)}
    else:
        return None, None
    patch = json.dumps({"spec": spec}, separators=(",", ":"))
    return f"kubectl patch {resource} {{names}} -n {{namespace}} --type merge -p {{argument}}", patch
