"""Plainly a failure to place or run a pod, in words that no rule knows."""

from dataclasses import replace

from whypending.model.catalogue import commands
from whypending.model.catalogue.entries import UNKNOWN, FailureClass, Stage, Strength, reasons, refuses, says
from whypending.model.catalogue.traits import Traits

USUAL = Traits()

CLASSES = (
    FailureClass(
        id=UNKNOWN,
        category="unknown",
        owner="none",
        colour="#8a8a8a",
        traits=replace(USUAL, precedence=270, is_last_resort=True),
        description="A failure that no rule explains; kept, counted and shown",
        summary="Nothing on record explains what holds up {name}.",
        doubt="The kubelet's events would say what it waits for. They may have expired.",
        checks=(commands.EVENTS,),
        fix="Collect the redacted evidence with `whypending bundle {namespace}/{name}` and take it to the "
        "platform team. If the message recurs, add a rule for it.",
        advice="Collect the evidence with `whypending bundle`, and add a rule if the message recurs.",
        patterns=(
            *says(
                "nodes are (un)?available", r"trigger scale-up[^:]*: ?[a-z0-9]", strength=Strength.UNEXPLAINED
            ),
            *says("^failed\terror: ", "\tpod was rejected: ", strength=Strength.UNEXPLAINED),
            # An unknown reason must not be ignored: the nodes that passed every known filter may be the
            # relevant ones.
            *refuses(
                Stage.WHOLE_POD,
                r"[0-9] node\(s\) ",
                unless="satisfy plugin",
                strength=Strength.UNEXPLAINED,
                vague=True,
            ),
            *reasons(
                "failedscheduling",
                "(pod)?unschedulable",
                "schedulererror",
                "failedcreate(pod)?",
                "(replicafailure=true/)?failed(to)?create(head|worker)pod",
                "jobcreationfailed",
                "starterror",
                "containercannotrun",
                "failedplacement",
                "unexpectedadmissionerror",
                "podos(notsupported|selectornodelabeldoesnotmatch)",
                "supplementalgroupspolicynotsupported",
                "invalidnodeinfo",
                "smtalignmenterror",
                "apparmor",
                "failedpoststarthook",
                "poststarthookerror",
                "createcontainererror",
                "evicted",
                "admissioncheck(=rejected/.*|rejected)",
                "failed=true/.*",
                strength=Strength.UNEXPLAINED,
            ),
        ),
    ),
)
