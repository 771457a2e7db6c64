"""Containers that do not start, or do not stay up."""

import re
from collections.abc import Sequence
from dataclasses import replace

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.advice.details import nodes
from whypending.explain.load.cases import Case
from whypending.explain.load.history import MAX_TRIES
from whypending.explain.load.rows import Try
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed
from whypending.model.catalogue import UNKNOWN, commands, signals

# The first match wins. "does not exist or may require authorization" must come before either of its halves.
_PULL_FIXES = (
    (
        r"no space left on device",
        "The node's disk is too full for {image}. Make the image smaller, or ask the platform team for "
        "nodes with larger disks.",
    ),
    (
        r"does not exist or may require",
        "Check the name of image {image}. If it is right and private, add an imagePullSecret to {template}.",
    ),
    (
        r"toomanyrequests|rate limit|\b429\b",
        "Pull {image} through a mirror, or with an account's imagePullSecret.",
    ),
    (
        r"unauthorized|forbidden|denied|authoriz|auth credentials|\b40[13]\b",
        "The registry refuses {image}. Add an imagePullSecret that may read it to {template}, or ask the "
        "platform team to give the nodes access.",
    ),
    (r"no match for platform|no matching manifest", "Build {image} for the node's architecture."),
    (
        r"not found|manifest unknown|notfound|invalid reference|invalidimagename",
        "Correct the name or tag of {image} in {template}, or push that image.",
    ),
    (
        r"i/o timeout|no such host|connection refused|x509|deadline exceeded",
        "Check the registry in {image}. If it is right, ask the platform team why nodes cannot reach it.",
    ),
)
_SPEC_FIXES = {
    r"runAsNonRoot|non-root policy": "Set a numeric runAsUser other than 0 in {template}, or build the image "
    "to run as such a user.",
    r"exec format error": "Build the image for the node's architecture, or begin its script with a #! line.",
    r"executable file not found|exec: \"|no command specified": "Correct the command in {template}, or put "
    "that program in the image.",
}
_IMAGE = r'image \\?"([^"\\]+)'
_LOG_OF_A_TRY = commands.LOG.replace("{name}", "{last_try}")
_NO_RUNTIME = r'no runtime for "([^"]*)" is configured'
_MISSING = re.compile(r'(?i)\b(secret|configmap)s? "([^"]+)" not found')
_MISSING_KEY = re.compile(r"couldn't find key (\S+) in (Secret|ConfigMap) (\S+)")


def _where(case: Case, around: Surroundings) -> str | None:
    node = case.node if case.kind == "Pod" else None
    return node and f"It is on node {nodes.machine(case, around, node)}."


def exited(case: Case) -> str | None:
    if case.exit is None:
        return None
    container = f"Container {case.exit.container}" if case.exit.container else "A container"
    restarts = (
        f", and has restarted {wording.count(case.exit.restarts, 'time')}" if case.exit.restarts else ""
    )
    return f"{container} exited with code {case.exit.exit_code}{restarts}."


def _report(case: Case) -> str | None:
    # A bare reason, or the kubelet's back-off, adds nothing to the exit code.
    if case.exit and re.match(r"(?i)\w*$|back-off \S* ?restarting", case.message):
        return None
    return wording.says("The report", case.message)


def image(case: Case, around: Surroundings) -> Detail:
    name = wording.search(_IMAGE, case.messages) or case.needs.image
    named = name and f"The image is {name}."
    for pattern, fix in _PULL_FIXES:
        for message in case.messages:
            if name and re.search(pattern, message.replace(name, ""), re.IGNORECASE):
                error = wording.says("The error", message.rpartition(f'{name}": ')[2])
                return Detail(facts=[named, error], fix=fix.format(image=name, template=case.template))
    return Detail(facts=[named, _report(case)])


def configuration(case: Case, around: Surroundings) -> Detail:
    fix, told = None, "\n".join(case.messages)
    if match := _MISSING_KEY.search(told):
        fix = f"Add the key {match[1]} to {match[2]} {match[3]}, or correct the reference in {case.template}."
    elif match := _MISSING.search(told):
        kind = "Secret" if match[1].lower() == "secret" else "ConfigMap"
        fix = f"Create {kind} {match[2]} in the pod's namespace, or correct the reference in {case.template}."
    elif known := next((text for words, text in _SPEC_FIXES.items() if re.search(words, told)), None):
        fix = known.format(template=case.template)
    return Detail(facts=[_report(case)], fix=fix)


def sandbox(case: Case, around: Surroundings) -> Detail:
    detail = failing(case, around)
    if not (runtime := wording.search(_NO_RUNTIME, case.messages)):
        return detail
    source = " The NVIDIA container toolkit adds it." if runtime.startswith("nvidia") else ""
    return replace(
        detail,
        fix=f"Check the runtimeClassName in {case.template}. If it is right, ask the platform team to "
        f"configure the runtime {runtime} on the node.{source}",
    )


def driver(case: Case, around: Surroundings) -> Detail:
    life = around.life(case, case.node)
    has = f"Node {life.node} has driver {life.driver_version}." if life and life.driver_version else None
    runs = f"The image is {case.needs.image}." if case.needs.image else None
    detail = Detail(facts=[runs, has or _where(case, around), _report(case)])
    if not re.search("(?i)driver / cuda driver combination|system_?driver_?mismatch", case.message):
        return detail
    return replace(
        detail,
        lead="The driver libraries in the image of {name} do not match the node's driver.",
        fix="Take the image's CUDA compatibility libraries (/usr/local/cuda/compat) off its library path, or "
        "use an image that is built for the node's driver. A newer driver may not help.",
    )


def out_of_memory(case: Case, around: Surroundings) -> Detail:
    asks = f"The pod requests {wording.memory(case.needs.memory)} of memory." if case.needs.memory else None
    return Detail(facts=[exited(case), asks, _where(case, around), _report(case)])


def failing(case: Case, around: Surroundings) -> Detail:
    return Detail(facts=[_report(case), exited(case), _where(case, around)])


def job(case: Case, around: Surroundings) -> Detail:
    state = around.named(case, case.kind or "", case.name)
    limit = packed.pairs(state.details).get("backoffLimit") if state else None
    tries = around.tries(case) if case.kind != "Pod" else []
    return Detail(
        facts=[f"Its backoffLimit is {limit}." if limit else None, _report(case), *_of_tries(tries)],
        checks=[_LOG_OF_A_TRY],
        values=[("last_try", tries[-1].pod if tries else None)],
        afterwards=_suspect_node(tries),
    )


def crashing(case: Case, around: Surroundings) -> Detail:
    is_a_try = case.exit is not None and not case.exit.restarts
    if not is_a_try or len(tries := around.tries(case)) < 2:
        return failing(case, around)
    return Detail(
        lead="{name} is one of several pods of its job that have failed one after another.",
        facts=[exited(case), _report(case), _of_tries(tries)[0]],
        afterwards=_suspect_node(tries),
    )


def _of_tries(tries: Sequence[Try]) -> list[str | None]:
    if not tries:
        return []
    last, hosts = tries[-1], [each.node for each in tries if each.node]
    pods = "At least " * (len(tries) >= MAX_TRIES) + wording.count(len(tries), "pod")
    return [
        f"{pods} failed, on {wording.named('node', hosts, 3)}." if hosts else f"{pods} failed.",
        wording.says(f"The last, {last.pod}, exited with code {last.exit_code}", last.exit_message)
        or f"The last, {last.pod}, exited with code {last.exit_code}.",
    ]


def _suspect_node(tries: Sequence[Try]) -> str | None:
    if len(tries) < 2 or len({each.node for each in tries}) > 1 or not tries[0].node:
        return None
    return f"All failed on {tries[0].node}: if it runs elsewhere, ask the platform team to cordon that node."


def slow_pull(case: Case, around: Surroundings) -> Detail:
    name = wording.search(_IMAGE, [case.message]) or case.needs.image
    return Detail(
        lead=None if case.is_open else "The image of {name} took long to pull.",
        facts=[name and f"The image is {name}.", _where(case, around)],
    )


def slow_init(case: Case, around: Surroundings) -> Detail:
    name = wording.search(r"^Init container (\S+) has not", [case.message])
    return Detail(
        lead=None if case.is_open else "An init container of {name} took long.",
        facts=[name and f"That is {name}.", _where(case, around)],
        checks=[commands.LOG_OF_CONTAINER],
        values=[("container", name)],
        without_checks="--all-containers" if name else None,
    )


def was_refused(case: Case, around: Surroundings) -> bool:
    """Whether the node's kubelet rejected the pod.

    The class's usual text would wrongly say that no node fits it.
    """
    is_fault = any(remark.role == "fault" and remark.message == case.message for remark in case.remarks)
    is_verdict = around.entry.traits.is_verdict or case.cause == UNKNOWN
    return is_fault and is_verdict and bool(re.search(signals.KUBELET_REFUSAL, case.message))


def refusal(case: Case) -> Detail:
    return Detail(
        lead="The kubelet of the node that {name} was given refused to run it.",
        facts=[
            f"The node is {case.node}." if case.node else None,
            wording.says("The kubelet says", case.message),
        ],
        checks=[commands.NODE, commands.PODS_ON_NODE],
        is_final=True,
        fix="A refused pod is not tried again: let its controller replace it, or submit it again. If that "
        "is refused too, remove any nodeName from its spec, since that skips the scheduler's checks, and "
        "take the message to the platform team.",
    )
