"""Many findings in a few lines: where to look first."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from whypending.explain import wording
from whypending.explain.findings import Finding
from whypending.model.text import printable

_MAX_ROWS = 20
_URGENCIES = ("broken", "waiting", "owner")


def problems(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group findings by suspect node, incident or cause.

    Open groups come first, then by urgency, GPUs and pods.
    """
    groups = defaultdict(list)
    for each in findings:
        groups[each.state, each.cluster, each.suspect_node or each.incident_id or each.root_cause].append(
            each
        )

    def rank(alike: Sequence[Finding]) -> tuple[object, ...]:
        urgency = min(_URGENCIES.index(each.urgency) for each in alike)
        return alike[0].state != "open", urgency, -_gpus(alike), -_pods(alike), -_wait(alike)

    return sorted(groups.values(), key=rank)


def table(ranked: Sequence[Sequence[Finding]]) -> list[str]:
    """A heading, then a line for each problem."""
    rows = [_row(alike) for alike in ranked[:_MAX_ROWS]]
    names = [name for name in rows[0] if name != "STATE" or ranked[-1][0].state != "open"]
    names = [name for name in names if any(row[name] != "-" for row in rows)]
    cells = [names, *([printable(row[name]) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return lines + [f"and {len(ranked) - _MAX_ROWS:,} more"] * (len(ranked) > _MAX_ROWS)


def _pods(alike: Sequence[Finding]) -> int:
    return sum(finding.kind in ("Pod", None) for finding in alike)


def _gpus(alike: Sequence[Finding]) -> int:
    """The GPUs affected.

    Nodes, pods and jobs count the same GPUs, so take the largest of the three totals.
    """
    by_kind: Counter[str | None] = Counter()
    for each in alike:
        by_kind[each.kind if each.kind in ("Pod", "Node") else None] += each.gpus or 0
    return max(by_kind.values())


def _wait(alike: Sequence[Finding]) -> float:
    return max(finding.wait_seconds or 0 for finding in alike)


def _row(alike: Sequence[Finding]) -> dict[str, str]:
    first = alike[0]
    names: Counter[str] = Counter()
    for each in sorted(alike, key=lambda each: each.kind == "Node"):
        if each.name:
            name = "/".join(filter(None, (each.namespace, each.workload or wording.group_name(each.name))))
            names[name] += 0 if each.kind == "Node" else 1 + (each.gpus or 0)
    example = wording.cut("".join(name for name, _ in names.most_common(1)), 32) or "-"
    return {
        "CLUSTER": first.cluster or "-",
        "CAUSE": f"node {first.suspect_node}?" if first.suspect_node else first.root_cause,
        "STATE": first.state,
        "PODS": f"{_pods(alike):,}" if _pods(alike) else "-",
        "GPUS": f"{_gpus(alike):,}" if _gpus(alike) else "-",
        "WAITED": wording.duration(_wait(alike)) if _wait(alike) else "-",
        "OWNER": first.owner,
        "NAME": f"{example} +{len(names) - 1:,}" if len(names) > 1 else example,
    }
