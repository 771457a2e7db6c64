"""Looks up the autoscaler's pools at the time of each refusal, and runs the refusal rules."""

from functools import cache

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.autoscalers.adapter import Refused
from whypending.analytics.columns import Columns
from whypending.analytics.diagnose.refusals import RULES, Refusal, without_bystanders
from whypending.analytics.diagnose.rules import first_answer
from whypending.analytics.frames import about, with_answers
from whypending.analytics.inputs import Inputs
from whypending.analytics.link.options import NEEDS, Growth, needs_of, with_moments
from whypending.analytics.schemas import EVIDENCE
from whypending.model import packed

_QUESTION = ("cluster", "moment", "looked_at", "failure_class", "classes", "inferred", "message", *NEEDS)
_READINGS = Columns("failure_class classes message rule doubts node_pool", flags="inferred confirmed")
_GIVEN_TO_EVERY_POD = "node.kubernetes.io/"


def evidence(inputs: Inputs, subjects: pl.Series, growth: Growth) -> list[pl.DataFrame]:
    if (said := about(subjects, inputs.own_signals("refusal"))).is_empty():
        return []
    pods = inputs.troubled_pods.filter("has_record", pl.col("tolerations").is_not_null(), growth.is_on_record)
    common = {"source": pl.lit("refusal"), "anchor_at": pl.col("at")}
    as_said = EVIDENCE.select(
        said.join(pods, on="subject", how="anti"),
        *("subject", "cluster", "at", "failure_class", "classes", "inferred", "message"),
        **common,
    )
    asked = said.drop("tolerations").join(pods.select("subject", *NEEDS), on="subject")
    if asked.is_empty():
        return [as_said]
    read = with_answers(
        with_moments(inputs, asked), _QUESTION, lambda distinct: _readings(inputs, distinct, growth)
    )
    made = {name: f"read_{name}" for name in _READINGS.names}
    return [as_said, EVIDENCE.select(read, "subject", "cluster", "at", **common, **made)]


def _readings(inputs: Inputs, questions: pl.DataFrame, growth: Growth) -> pl.DataFrame:
    @cache
    def parsed(message: str) -> tuple[str | None, Refused]:
        answers = ((it.name, it.read_refusal(message)) for it in autoscalers.AUTOSCALERS)
        return next(((name, said) for name, said in answers if said is not None), (None, Refused()))

    @cache
    def reading(refusal: Refusal, lead: str | None, inferred: bool, message: str) -> tuple[object, ...]:
        refusal = without_bystanders(refusal)
        cause, rule = first_answer(RULES, refusal, inputs.catalogue)
        classes = ",".join(refusal.classes)
        if cause is None:
            lead = lead if lead is None or lead in refusal.classes else next(iter(refusal.classes), None)
            return lead, classes, message, None, None, None, inferred, False
        found = (cause.message or message, rule, cause.doubts, cause.node_pool, cause.inferred)
        return cause.failure_class, classes, *found, True

    rows = []
    for cluster, moment, looked_at, lead, classes, inferred, message, *values in questions.iter_rows():
        needs, (speaker, said) = needs_of(values), parsed(message)
        found = (growth.options(cluster, at, needs, all_pools=True) for at in (moment, looked_at))
        options = next(filter(None, found), ())
        tolerations = packed.items(needs.shape.tolerations)
        refusal = Refusal(
            tuple(packed.items(classes)),
            said,
            tuple(each for each in options if each.autoscaler == speaker),
            wants_gpus=needs.shape.gpu_resource is not None,
            has_tolerations=any(not each.startswith(_GIVEN_TO_EVERY_POD) for each in tolerations),
        )
        rows.append(reading(refusal, lead, inferred, message))
    return _READINGS.of_rows(rows, _READINGS.names).select(pl.all().name.prefix("read_"))
