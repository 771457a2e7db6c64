"""Many findings in a few lines: where to look first."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from whypending.explain import wording
from whypending.explain.findings import Finding
from whypending.model.text import printable

_MAX_ROWS = 30


def table(findings: Sequence[Finding]) -> list[str]:
    """A heading, then a line for each cause in each cluster: open before ended, most pods first."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.state, finding.cluster, finding.root_cause].append(finding)
    ranked = sorted(
        groups.values(), key=lambda alike: (alike[0].state != "open", -_pods(alike), -_wait(alike))
    )
    rows = [_row(alike) for alike in ranked[:_MAX_ROWS]]
    names = [name for name in rows[0] if name != "STATE" or ranked[-1][0].state != "open"]
    names = [name for name in names if any(row[name] != "-" for row in rows)]
    cells = [names, *([printable(row[name]) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    return lines + [f"and {len(ranked) - _MAX_ROWS:,} more"] * (len(ranked) > _MAX_ROWS)


def _pods(alike: Sequence[Finding]) -> int:
    return sum(finding.kind in ("Pod", None) for finding in alike)


def _wait(alike: Sequence[Finding]) -> float:
    return max(finding.wait_seconds or 0 for finding in alike)


def _row(alike: Sequence[Finding]) -> dict[str, str]:
    first = alike[0]
    names = Counter(
        "/".join(filter(None, (each.namespace, each.workload or wording.group_name(each.name))))
        for each in alike
        if each.name
    )
    example = "".join(name for name, _ in names.most_common(1)) or "-"
    return {
        "CLUSTER": first.cluster or "-",
        "CAUSE": first.root_cause,
        "STATE": first.state,
        "PODS": f"{_pods(alike):,}" if _pods(alike) else "-",
        "WAITED": wording.duration(_wait(alike)) if _wait(alike) else "-",
        "OWNER": first.owner,
        "NAME": f"{example} +{len(names) - 1:,}" if len(names) > 1 else example,
    }
