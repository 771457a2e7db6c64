"""Whether the targets were met, and who missed them."""

from collections.abc import Sequence

from whypending.report import wording
from whypending.report.figures import Report, Verdict
from whypending.report.wording import capitalised, count, listed

# The tables have every target.
_MOST_SENTENCES = 3


def in_order(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Bad news first, and then GPU work."""
    ranks = ["missed", "met", "undecided"]
    return sorted(
        verdicts,
        key=lambda it: (it.status != "missed" and not it.missed_by, ranks.index(it.status), it.work != "gpu"),
    )


def headline(report: Report) -> str:
    verdicts = [each for each in in_order(report.targets) if each.waits]
    if not verdicts:
        waits = report.trend[-1].leading_waits()
        if waits is None:
            return f"No pod began to wait for a node this {report.period}."
        return f"The 95th-percentile wait of {wording.PODS[waits.work]} was {wording.p95(waits)}."
    clear = [each for each in verdicts if each.status == "met" and not each.missed_by]
    few = [each for each in verdicts if each.too_few]
    news = [each for each in verdicts if each not in clear and each not in few]
    sentences = [_sentence(each) for each in news[:_MOST_SENTENCES]]
    if rest := news[_MOST_SENTENCES:]:
        sentences.append(f"Some work fell short of {count(len(rest), 'more target')}.")
    if clear:
        result = f": {_result(clear[0])}" * (not news)
        also = f" So did {listed(dict.fromkeys(map(wording.covered_by, clear[1:])), 3)}." * bool(clear[1:])
        sentences.append(f"{_who(clear[0])} met their target{result}.{also}")
    if few:
        sentences.append(f"There was too little work for a verdict on {listed(map(_with_tally, few), 3)}.")
    return " ".join(sentences)


def _with_tally(it: Verdict) -> str:
    tallies = ((it.missed, "late"), (it.undecided, "undecided"), (it.met, "in time"))
    number, state = next(each for each in tallies if each[0])
    return f"{wording.covered_by(it)} ({number:,} of {it.waits:,} {state})"


def _sentence(it: Verdict) -> str:
    who = _who(it)
    if it.status == "missed":
        where = f" It was missed by {_missers(it)}." if it.missed_by else ""
        return f"{who} missed their target of {it.percent:g}%: {_result(it)}.{where}"
    if it.status == "undecided":
        return f"{who} may yet miss their target: {_result(it)}, and {it.undecided:,} more are undecided."
    return f"{who} met their target overall, at {wording.attained(it)}, but {_missers(it)} missed it."


def _missers(it: Verdict) -> str:
    """Who missed the target: its clusters, or else its teams, or else its kinds of workload."""
    part = next(
        name for name in ("cluster", "team", "kind") if any(each.part == name for each in it.missed_by)
    )
    return listed((wording.part_name(each, it) for each in it.missed_by if each.part == part), 3)


def _who(it: Verdict) -> str:
    return capitalised(wording.covered_by(it))


def _result(it: Verdict) -> str:
    return f"{wording.attained(it)} {wording.in_time(it)}"
