"""For each pod with no event from an autoscaler, finds the pools that could grow and runs the outlook
rules."""

from datetime import datetime, timedelta
from functools import cache

import polars as pl

from whypending.analytics import autoscalers
from whypending.analytics.columns import Columns
from whypending.analytics.config import BACKOFF, SKEW
from whypending.analytics.diagnose.options import candidates
from whypending.analytics.diagnose.outlooks import RULES, Outlook
from whypending.analytics.diagnose.rules import first_answer
from whypending.analytics.frames import as_of, between, with_answers
from whypending.analytics.inputs import Inputs
from whypending.analytics.link import provisioning_requests
from whypending.analytics.link.options import NEEDS, Growth, Needs, needs_of, with_moments
from whypending.analytics.schemas import EVIDENCE

_MOMENTS = Columns("subject", times="anchor_at at", flags="is_turn? due?")
_ANSWERS = Columns("failure_class rule doubts message node_pool", flags="confirmed is_outage awaits_status")
_QUESTION = ("cluster", "moment", "looked_at", "priority", "is_late", "request", *NEEDS)
# The watch of Events runs behind the watch of Nodes by less than this.
_LAG = timedelta(seconds=30)


def evidence(inputs: Inputs, verdicts: pl.DataFrame, growth: Growth) -> pl.DataFrame:
    """An outlook at each of these verdicts, and whenever an autoscaler's outage starts or ends while the
    pod waits."""
    pods = inputs.troubled_pods.filter(
        "has_record", pl.col("tolerations").is_not_null(), pl.col("owner_kind").ne_missing("DaemonSet")
    )
    if pods.is_empty() or not (growth.is_on_record or pods["provisioning_request"].is_not_null().any()):
        return EVIDENCE.empty()
    pods = _with_answer_deadlines(inputs, pods.join(inputs["first_verdicts"], on="subject"))
    turns = between(
        pods, growth.turns(), by=["cluster"], low=pl.col("refused_at"), high=pl.col("waited_until"), on="at"
    )
    moments = _MOMENTS.stack(
        [
            _MOMENTS.select(verdicts, "subject", "at", anchor_at="at"),
            _MOMENTS.select(turns, "subject", "at", anchor_at="at", is_turn=pl.lit(True)),
            _MOMENTS.select(
                pods.filter(pl.col("overdue_at") < pl.col("waited_until")),
                "subject",
                anchor_at="expected_at",
                at="overdue_at",
                due=pl.lit(True),
            ),
        ]
    )
    asked = _unanswered(
        inputs, moments.unique().join(pods, on="subject").filter(inputs.in_window("anchor_at"))
    )
    if asked.is_empty():
        return EVIDENCE.empty()
    asked = with_moments(inputs, asked).with_columns(
        is_late=pl.col("at") >= pl.col("overdue_at"),
        request=provisioning_requests.awaited(inputs, asked),
    )
    answered = with_answers(asked, _QUESTION, lambda distinct: _answers(inputs, distinct, growth))
    # A row with no class says that an outage is over.
    return EVIDENCE.select(
        answered.filter(pl.col("failure_class").is_not_null() | pl.col("is_turn")),
        *("subject", "cluster", "anchor_at", "at", "failure_class", "rule", "doubts", "message", "node_pool"),
        *("confirmed", "is_outage"),
        source=pl.lit("outlook"),
        inferred=pl.lit(True),
        due=pl.col("due") | pl.col("awaits_status"),
    ).unique()


def _longest_answer_time() -> timedelta:
    return max(it.answers_within or timedelta(0) for it in autoscalers.AUTOSCALERS)


def _with_answer_deadlines(inputs: Inputs, pods: pl.DataFrame) -> pl.DataFrame:
    """Add `expected_at`, by when the autoscaler should emit an event, and `overdue_at`, when we can tell
    it has not."""
    waiting = [it.name for it in autoscalers.AUTOSCALERS if it.answers_within]
    clusters = inputs["pool_templates"].filter(pl.col("autoscaler").is_in(waiting))["cluster"].implode()
    expected_at = pl.col("expected_at")
    pods = pods.with_columns(expected_at=pl.col("refused_at") + _longest_answer_time())
    pods = inputs.with_next_look(pods.with_columns(nearly=expected_at - _LAG), "Event", "nearly")
    may_be_seen = pl.col("looked_at").is_not_null() | (expected_at > inputs.of_cluster("nodes_seen_until"))
    overdue_at = pl.when(may_be_seen, pl.col("cluster").is_in(clusters))
    return pods.with_columns(overdue_at=overdue_at.then(pl.max_horizontal(expected_at, "looked_at"))).drop(
        "looked_at"
    )


def _unanswered(inputs: Inputs, moments: pl.DataFrame) -> pl.DataFrame:
    """The moments with no recent answer. An outage counts even after a trigger, since it prevents a retry."""
    words = inputs.signals("refusal", "trigger").select(
        "subject", answer="role", answered_at=pl.col("at") - SKEW
    )
    found = as_of(moments, words, by="subject", at="at", on="answered_at", within=BACKOFF)
    return found.filter(pl.col("answer").is_null() | (pl.col("is_turn") & (pl.col("answer") == "trigger")))


def _answers(inputs: Inputs, questions: pl.DataFrame, growth: Growth) -> pl.DataFrame:
    adapters = {it.name: it for it in autoscalers.AUTOSCALERS}

    @cache
    def answer(outlook: Outlook) -> tuple[object, ...]:
        cause, rule = first_answer(RULES, outlook, inputs.catalogue)
        if cause is None:
            return (None,) * len(_ANSWERS.names)
        outage = outlook.outage if outlook.outage and cause.message == outlook.outage.message else None
        is_likely = bool(outlook.request or cause.node_pool)
        found = (cause.failure_class, rule, cause.doubts, cause.message, cause.node_pool)
        return *found, is_likely, outage is not None, outage and outage.due

    def outlook(cluster: str, moment: datetime, looked_at: datetime, needs: Needs) -> tuple[Outlook, str]:
        found = (growth.options(cluster, at, needs, all_pools=False) for at in (moment, looked_at))
        pools = next(filter(None, map(candidates, found)), [])
        owners = sorted({each.autoscaler for each in pools if not each.is_stuck})
        outages = {name: growth.outage(cluster, name, moment) for name in owners}
        # If several autoscalers could grow a pool, prefer one that is running.
        owner = min(owners, key=lambda name: outages[name] is not None, default="")
        own = tuple(each for each in pools if each.is_stuck or each.autoscaler == owner)
        return Outlook(own, outages.get(owner)), owner

    rows = []
    for cluster, moment, looked_at, priority, is_late, request, *needs in questions.iter_rows():
        found, owner = outlook(cluster, moment, looked_at, needs_of(needs))
        if adapter := adapters.get(owner):
            is_overdue = bool(adapter.answers_within and is_late)
            found = found._replace(
                priority=priority, lowest_priority=adapter.lowest_priority, is_overdue=is_overdue
            )
        rows.append(answer(found._replace(request=request)))
    return _ANSWERS.of_rows(rows, _ANSWERS.names)
