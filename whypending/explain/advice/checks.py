"""Chooses the diagnostic commands that suit the case, the cluster's autoscaler and the user's permissions."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from whypending.explain.advice import templates
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import GroupState
from whypending.explain.load.surroundings import Surroundings
from whypending.model.catalogue import commands
from whypending.model.kinds import KINDS
from whypending.model.records import AUTOSCALER_STATUS, KARPENTER_POOL

_ABOUT_A_POD = ("kubectl get pod -n {namespace} {name}", "kubectl logs -n {namespace} {name}")
_OF_CLUSTER_AUTOSCALER = (commands.AUTOSCALER_STATUS, commands.AUTOSCALER_EVENTS)
_KARPENTER = re.compile(
    r"(?i)nodeclaim|to schedule pod,|karpenter|(incompatible with|limits for) (nodepool|provisioner)"
)
_RESOURCES = re.compile(r"kubectl (?:get|describe) (\S+)")
_REFUSALS = "kubectl get events -n {namespace} --field-selector reason=FailedCreate"


class Access(NamedTuple):
    """How the person who asks reaches a cluster."""

    context: str | None = None
    kubeconfig: str | None = None
    # The records were just listed with the user's own credentials, so they may not read any kind that is
    # missing.
    is_proven: bool = False


def suited(wanted: Iterable[str], case: Case, around: Surroundings, access: Access) -> list[str]:
    """The templates that apply, in the order in which to try them."""
    chosen = [_for_subject(each, case) for each in wanted if _is_about(each, case)]
    if _is_karpenters(case, around):
        has_status = any(each in _OF_CLUSTER_AUTOSCALER for each in chosen)
        chosen = [each for each in chosen if each not in _OF_CLUSTER_AUTOSCALER]
        if not case.scale_up and (has_status or _KARPENTER.search(case.message)):
            chosen.append(commands.KARPENTER_POOLS)
    if commands.AUTOSCALER_STATUS in chosen and _status_is_absent(case, around):
        chosen = [commands.AUTOSCALER_EVENTS if it == commands.AUTOSCALER_STATUS else it for it in chosen]
    if access.is_proven:
        return [each for each in chosen if may_run(each, case, around)]
    # Input without Nodes suggests that the user may not list them, so put the namespaced commands first.
    return chosen if around.coverage.has(case, "Node") else sorted(chosen, key=_needs_the_cluster)


def filled(chosen: Iterable[str], values: templates.Values) -> list[str]:
    """The commands with their placeholders filled, without those that need an unknown value."""
    return list(dict.fromkeys(filter(None, (templates.command(each, values) for each in chosen))))


def may_run(check: str, case: Case, around: Surroundings) -> bool:
    has = around.coverage.has
    if _needs_the_cluster(check) and not has(case, "Node"):
        return False
    words = match[1].split(",") if (match := _RESOURCES.match(check)) else []
    if "secrets" in words:
        # We never list Secrets, so we cannot tell whether the user may.
        return False
    return all(any(has(case, kind) for kind in kinds) for kinds in map(_kinds_called, words) if kinds)


def _status_is_absent(case: Case, around: Surroundings) -> bool:
    """The autoscaler's ConfigMap was looked for, and there was none."""
    was_sought = around.coverage.has(case, AUTOSCALER_STATUS) and around.number(case) is not None
    return was_sought and not around.at(case, GroupState)


def _kinds_called(word: str) -> list[str]:
    word = {"pvc": "persistentvolumeclaims"}.get(word, word)
    return [it.name for it in KINDS if word in (it.plural, f"{it.plural}.{it.group}", it.kind.lower())]


def _needs_the_cluster(check: str) -> bool:
    return "-n {namespace}" not in check


def _is_about(check: str, case: Case) -> bool:
    if case.kind == "NodeGroup":
        return "{name}" not in check
    return case.kind == "Pod" or not check.startswith(_ABOUT_A_POD)


def _for_subject(check: str, case: Case) -> str:
    if check == commands.EVENTS and case.kind == "Deployment":
        return _REFUSALS
    if check == commands.LAST_LOG and case.exit and case.exit.container:
        # A container that never restarted has no previous log.
        return commands.LOG_OF_CONTAINER + " --previous" * bool(case.exit.restarts)
    return check


def _is_karpenters(case: Case, around: Surroundings) -> bool:
    if case.scale_up:
        return case.scale_up.claim is not None
    if _KARPENTER.search(case.message) or case.rule == "autoscaler_is_silent":
        return True
    if around.entry.category not in ("autoscaling", "capacity", "node"):
        return False
    pools = (
        {pool.name for pool in around.objects(case, KARPENTER_POOL)}
        if around.coverage.has(case, KARPENTER_POOL)
        else ()
    )
    if not pools or case.node_pool in pools:
        return bool(pools)
    return not around.coverage.has(case, AUTOSCALER_STATUS) or _status_is_absent(case, around)
