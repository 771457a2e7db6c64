"""Scale-ups: which group, how often, and what the cloud said."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import taints, verdicts
from whypending.explain.load.cases import Case
from whypending.explain.load.history import MAX_SCALE_UPS, placements
from whypending.explain.load.rows import GroupState, ScaleUp
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue import commands
from whypending.model.catalogue.doubts import DOUBTFUL
from whypending.model.machines import EC2_INSTANCE
from whypending.model.providers import PLACEMENT_LABELS, POOL_LABELS
from whypending.model.records import COREWEAVE_POOL, KARPENTER_POOL, NOT_READ

_CLAIM = "kubectl describe nodeclaim {claim}"
_REQUESTS = "kubectl describe provisioningrequests -n {namespace}"
_POOLS = {
    "karpenter": "kubectl describe nodepools.karpenter.sh {pool}",
    "coreweave": "kubectl describe nodepools.compute.coreweave.com {pool}",
}
_PREAMBLE = re.compile(
    r"^(?:Failed adding \d+ nodes to group \S+ due to |Scale-up failed for group \S+ |NodeClaim \S+ event: )"
)
_COMPACT = r"(?i)\b(compact placement|placement (?:policy|group)|ProximityPlacementGroup)"
_UNSEEN_GROUP = (
    "No node of this group was on record, so whether it is spot or uses compact placement is not known."
)
_NO_RECORD = "Kubernetes holds no record of why; the machine's own bootstrap log may."
_NOT_BEGUN = {
    "autoscaler_has_yet_to_act": "{name} needs a new node, and the autoscaler has yet to answer.",
    "request_is_pending": "{name} waits for the nodes of its ProvisioningRequest.",
}
_CLUSTER_LIMIT = (
    r"max cluster (.+?) limit reached|max (total nodes) in cluster|cluster-wide\", resources: ([\w./-]+)"
)
_QUOTA = (
    r"Quota '([\w-]+)' exceeded|exceeding (?:approved|quota limits of) (\w[\w ]*?)(?: Cores)?(?: quota|\.)"
    r"|\b((?:Vcpu|Instance|MaxSpotInstanceCount)\w*Exceeded)"
)


def group_of(case: Case) -> str:
    """The group's display name: its pool's name, followed by the autoscaler's name for it if that differs."""
    scale_up = case.scale_up
    group = wording.group_name((scale_up and scale_up.node_group) or case.node_group or "")
    pool = _pool(case)
    if pool and group and pool != group and not (scale_up and scale_up.autoscaler == "coreweave"):
        return f"pool {pool} (node group {group})"
    if pool:
        return f"pool {pool}"
    return f"node group {group}" if group else "the node group"


def _pool(case: Case) -> str | None:
    return (case.scale_up and case.scale_up.node_pool) or case.node_pool


def _machines(scale_up: ScaleUp) -> str:
    sort = " ".join(filter(None, ("spot" if scale_up.spot else None, scale_up.instance_type, "node")))
    nodes = wording.count(scale_up.requested_nodes, sort) if scale_up.requested_nodes else f"{sort}s"
    return f"{nodes} in {scale_up.zone}" if scale_up.zone else nodes


def _attempts(case: Case) -> int:
    """How often the group was tried.

    Each repeat of a trigger event counts, even if it has no scale-up on record.
    """
    group = case.scale_up.node_group if case.scale_up else None
    on_record = sum(each.node_group == group and each.outcome != "succeeded" for each in case.scale_ups)
    if not group or any(each.node_group == group and each.outcome == "succeeded" for each in case.scale_ups):
        return on_record
    triggers = (remark for remark in case.remarks if remark.role == "trigger")
    return max(on_record, sum(remark.times for remark in triggers if f"{{{group} " in remark.message))


def _asked(case: Case) -> str | None:
    scale_up = case.scale_up
    if scale_up and scale_up.is_implied:
        return f"It was for {group_of(case)}." if scale_up.node_group else None
    if scale_up is None:
        return f"It needs {group_of(case)}." if case.node_group or case.node_pool else None
    who = f"Karpenter (NodeClaim {scale_up.claim})" if scale_up.claim else "The autoscaler"
    attempts = _attempts(case)
    first = next(each for each in case.scale_ups if each.node_group == scale_up.node_group)
    at_least = "at least " if len(case.scale_ups) >= MAX_SCALE_UPS else ""
    when = f": {at_least}{attempts} attempts since" if attempts > 1 else " at"
    at = first.triggered_at if attempts > 1 else scale_up.triggered_at
    came = f"; {scale_up.ready_nodes} came" if scale_up.outcome == "partial" else ""
    # With only a timeout on record, the time of the request is a guess.
    is_dated = attempts > 1 or scale_up.requested_nodes or scale_up.ended_at != scale_up.deadline_at
    dated = f"{when} {wording.moment(at)}" if is_dated else ""
    return f"{who} asked {group_of(case)} for {_machines(scale_up)}{dated}{came}."


def _detail(case: Case, *facts: str | None, checks: Sequence[str] = (), **rest: Any) -> Detail:
    scale_up = case.scale_up
    pool_check = _POOLS.get((scale_up and scale_up.autoscaler) or case.provider)
    if case.kind == "NodeGroup":
        rest["lead"] = "A scale-up failed, with no pod on record as waiting for it."
    return Detail(
        **rest,
        facts=facts,
        checks=[*checks, _CLAIM, *([pool_check] if pool_check else [])],
        values=[("claim", scale_up.claim if scale_up else None), ("pool", _pool(case))],
        nodes=(scale_up and scale_up.nodes) or (),
    )


def _cloud_says(case: Case, around: Surroundings) -> str | None:
    pool = around.named(case, COREWEAVE_POOL, _pool(case)) if case.provider == "coreweave" else None
    if pool and not case.message:
        failing = (c for c in packed.conditions(pool.conditions) if c.status == "False")
        return wording.says(
            "The pool reports", wording.listed(f"{c.type}=False ({c.reason})" for c in failing)
        )
    return wording.says(
        "The error", _PREAMBLE.sub("", case.message) or (case.scale_up.error_code if case.scale_up else None)
    )


def under_way(case: Case, around: Surroundings) -> Detail:
    scale_up = case.scale_up
    if not case.is_open:
        # An earlier attempt may have failed in one group before a fallback group delivered.
        failed = wording.says("An earlier attempt failed", case.latest("failure"))
        lead = "{name} waited for a new node" + ("." if failed else ", and no failure is on record.")
        fix = "If such waits are too long, ask the platform team to keep a spare node warm."
        return _detail(case, _asked(case), failed, lead=lead, fix=fix)
    if case.rule in _NOT_BEGUN:
        pool = f"It can use {group_of(case)}, which may grow." if case.node_pool else None
        return Detail(
            lead=_NOT_BEGUN[case.rule],
            facts=[pool, verdicts.scheduler_says(case)],
            checks=[_REQUESTS if case.rule == "request_is_pending" else commands.AUTOSCALER_STATUS],
            fix="Wait for the autoscaler. If it stays silent, ask the platform team whether it is at work.",
        )
    if scale_up is None:
        nodes = around.nodes(case)
        starting = list(nodes.names(nodes.having("health", "starting")))
        said = wording.says("The last word", case.message)
        return Detail(
            facts=[f"Starting: {wording.named('node', starting)}." if starting else said], nodes=starting
        )
    progress = None
    if scale_up.nodes:
        progress = f"Registered so far: {wording.listed(scale_up.nodes, 3)}."
    elif scale_up.deadline_at:
        progress = f"A Node is due by {wording.moment(scale_up.deadline_at)}."
    return _detail(case, _asked(case), progress)


def unseen(case: Case) -> Detail:
    attempts, nodes = _attempts(case), case.scale_up and case.scale_up.nodes
    times = f" {attempts} times" if attempts > 1 else ""
    came = f"{wording.named('node', nodes, 3)} registered" if nodes else "no Node of it is on record"
    return _detail(
        case,
        f"A scale-up of {group_of(case)} was triggered{times}, and {came}.",
        checks=[commands.NODES_BY_AGE],
    )


def at_zero(case: Case, around: Surroundings) -> Detail:
    if not case.node_pool:
        return Detail(facts=[wording.says("The message", case.message)])
    pool, state = f"pool {case.node_pool}", "is" if case.is_open else "was"
    return _detail(
        case,
        f"That is {pool}. It has no node to show its labels, which does not make the selector wrong.",
        verdicts.nodes_and_groups(case),
        lead=f"The pool that {{name}} may use {state} at zero, and no other node suits it.",
        checks=[commands.EVENTS, commands.AUTOSCALER_STATUS],
        fix=f"Leave the selector as it is. Ask the platform team to add a node to {pool}, or to check that "
        "an autoscaler runs and manages that pool, with a maximum above zero.",
    )


def at_maximum(case: Case, around: Surroundings) -> Detail:
    wanted = next((pool for key in POOL_LABELS if (pool := packed.pairs(case.needs.selector).get(key))), None)
    of_cluster = ["".join(names) for names in re.findall(_CLUSTER_LIMIT, case.message)]
    short = wording.listed(re.findall(r"Insufficient ([\w./-]*\w)", case.latest("verdict")))
    full = [
        f"{wording.group_name(group.node_group)} ({group.target} of {group.max_size})"
        for group in around.at(case, GroupState)
        if group.max_size is not None and (group.target or 0) >= group.max_size
    ]
    full.sort(key=lambda group: f"-{wanted}-" not in group)
    limits = [
        f"{pool.name} ({wording.listed(f'{key}={value}' for key, value in bounds.items())})"
        for kind in (KARPENTER_POOL, COREWEAVE_POOL)
        for pool in around.objects(case, kind)
        if pool.name
        and (pool.name in (wanted, case.node_pool) or (not case.node_pool and pool.name in case.message))
        if (
            bounds := {k: v for k, v in packed.pairs(pool.details).items() if k.startswith(("limit.", "max"))}
        )
    ]
    return _detail(
        case,
        f"It selects pool {wanted}." if wanted else case.node_pool and f"It needs pool {case.node_pool}.",
        f"The whole cluster is at its limit for {wording.listed(of_cluster)}." if of_cluster else None,
        f"The nodes that exist are short of {short}." if short else None,
        f"At the maximum: {wording.listed(full, 4)}." if full else None,
        f"Limits: {wording.listed(limits)}." if limits else None,
        verdicts.nodes_and_groups(case) or verdicts.autoscaler_says(case),
        lead="The cluster has all the nodes that its autoscaler may add."
        if case.kind == "ConfigMap"
        else None,
    )


def unavailable(case: Case, around: Surroundings) -> Detail:
    pool = f"It can use {group_of(case)}, which has room to grow." if case.node_pool else None
    if claim := wording.search(r"blocked by NodeClaim (\S+),", [case.message]):
        return Detail(
            facts=[wording.says("What stops it", case.message), pool],
            checks=[_CLAIM],
            values=[("claim", claim)],
            fix=f"Ask the platform team to correct what keeps NodeClaim {claim} from launching, or to stop "
            "its pool from making more such claims. Until then every pool waits.",
        )
    if case.rule == "autoscaler_is_silent":
        said = "Karpenter has given no event for the pod, and made no NodeClaim for it."
        return Detail(facts=[said, pool], checks=[commands.AUTOSCALER_PODS, commands.KARPENTER_POOLS])
    repair = (
        "Ask the platform team to repair or remove the nodes that are not ready. It then goes on by itself."
    )
    return Detail(
        lead=None if case.kind == "Pod" else "The autoscaler has stopped adding nodes.",
        facts=[wording.says("What stops it", case.message), pool],
        fix=repair if "unhealthy" in case.message else None,
    )


def expendable(case: Case, around: Surroundings) -> Detail:
    named = f", from PriorityClass {case.needs.priority_class}" if case.needs.priority_class else ""
    return Detail(facts=[f"Its priority is {case.needs.priority}{named}.", verdicts.scheduler_says(case)])


def failed(case: Case, around: Surroundings) -> Detail:
    is_pool = case.kind == KARPENTER_POOL
    if not is_pool and case.rule not in ("its_pool_cannot_grow", "no_pool_can_grow"):
        return refused(case, around)
    subject = "Pool {name}" if is_pool else "The pool that {name} needs"
    return Detail(
        lead=f"{subject} is not Ready, so Karpenter leaves it out.",
        facts=[
            None if is_pool else case.node_pool and f"That is pool {case.node_pool}.",
            wording.says("It reports", case.message),
        ],
        checks=[_POOLS["karpenter"], commands.KARPENTER_POOLS],
        without_checks="cluster-autoscaler-status",
        values=[("pool", case.name if is_pool else case.node_pool)],
        fix="Ask the platform team to create or repair the pool's node class. No pod needs a change.",
    )


def in_backoff(case: Case, around: Surroundings) -> Detail:
    stopped = (group for group in around.at(case, GroupState) if group.scale_up_status == "Backoff")
    groups = [wording.group_name(group.node_group) for group in stopped]
    detail = _detail(
        case,
        f"In backoff: {wording.listed(groups)}." if groups else _asked(case),
        verdicts.nodes_and_groups(case) or verdicts.autoscaler_says(case),
    )
    # The autoscaler did not test the pod against the group in backoff, so the pod may really need a tainted
    # group.
    return detail if case.scale_up else taints.with_other_group(case, detail)


def refused(case: Case, around: Surroundings, *facts: str | None, **rest: Any) -> Detail:
    """The detail for any failed scale-up."""
    where = f"It is on node {case.node}." if case.node and case.scale_up is None else None
    aside = "The untolerated taint in the messages is on other nodes, and is not the cause."
    bystanders = aside if "untolerated_taint" in case.contributing and case.scale_up else None
    return _detail(case, _asked(case), where, *facts, _cloud_says(case, around), bystanders, **rest)


def quota(case: Case, around: Surroundings) -> Detail:
    name = wording.search(_QUOTA, case.messages)
    fix = (
        f"Ask the cloud account's owner to raise the quota{f' ({name})' if name else ''} that "
        f"{group_of(case)} draws on, or to release machines that count against it. Retrying will not help "
        "until then."
    )
    return refused(case, around, fix=fix)


def stockout(case: Case, around: Surroundings) -> Detail:
    scale_up, placement = case.scale_up, _placement(case, around)
    not_quota = "" if re.search(DOUBTFUL, case.message) else " More quota will not help."
    zone, machine = scale_up and scale_up.zone, scale_up and scale_up.instance_type
    options = [
        f"a zone other than {zone}" if zone else "another zone",
        f"a machine type other than {machine}" if machine else "another machine type",
        *(["on-demand machines in place of spot"] if scale_up and scale_up.spot else []),
        *(["a smaller placement group"] if placement else []),
    ]
    is_unseen = scale_up and not (placement or scale_up.claim or machine or scale_up.node_pool)
    return refused(
        case,
        around,
        f"It uses {placement}, so all its machines must be free in one place." if placement else None,
        fix=f"Ask the platform team for a fallback: {wording.listed(options, last='or')}. "
        f"For steady demand, ask the provider for a reservation.{not_quota}",
        limits=[_UNSEEN_GROUP] if is_unseen else [],
    )


def _placement(case: Case, around: Surroundings) -> str | None:
    """Whether the group uses compact placement.

    An empty pool has no node to show that, so also check the pod's requirements and the cloud's error.
    """
    demands = packed.requirements(case.needs.selector, case.needs.affinity)
    named = [
        case.scale_up.placement if case.scale_up else None,
        *(value for d in demands if d.key in PLACEMENT_LABELS and d.operator == "In" for value in d.values),
        around.name(placements, case, lambda c: c.scale_up and f"{c.cluster}/{c.scale_up.node_group}"),
    ]
    if any(named):
        return f"compact placement ({next(filter(None, named))})"
    return "compact placement" if wording.search(_COMPACT, case.messages) else None


def never_joined(case: Case, around: Surroundings) -> Detail:
    scale_up = case.scale_up
    ids = [each.rpartition("/")[2] for each in (scale_up and scale_up.provider_ids) or ()]
    machines = ids if scale_up and not scale_up.joined_nodes else []
    if not machines and (named := wording.search(EC2_INSTANCE, case.messages)):
        machines = [named]
    instance = wording.named("instance", machines, 3) if machines else "the new instance"
    template = "node class" if scale_up and scale_up.claim else "launch template"
    statements = around.statements(case)
    is_the_clouds = any(each.message == case.message for each in statements)
    has_report = not is_the_clouds and "triggered scale-up" not in case.message
    was_read = case.cause_detail or any(each.reason != NOT_READ for each in statements)
    detail = _detail(
        case,
        _asked(case),
        wording.says("The autoscaler says", case.message) if has_report else None,
        # CoreWeave gives customers no access to a machine's log.
        None if was_read or case.provider == "coreweave" else _NO_RECORD,
        fix=f"Ask the platform team to read the bootstrap log of {instance} (console output, or "
        f"/var/log/cloud-init-output.log) before it is removed, and to check the {template} of "
        f"{group_of(case)}: image, start-up script, role and route to the API server. If that changed "
        "recently, roll it back.",
    )
    if case.kind == "NodeGroup":
        return replace(detail, lead="A scale-up was accepted, and no Node registered in time.")
    return detail
