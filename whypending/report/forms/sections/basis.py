"""Coverage, what is unknown or left out, and the definitions."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from whypending.report.figures import Coverage, Report
from whypending.report.forms.blocks import Block, Cell, table
from whypending.report.wording import PROVIDERS, count, duration, listed, moment, percent

_HEARTBEATS = timedelta(seconds=30)
_EXCLUDED = {
    "daemonset": "of DaemonSets",
    "prebound": "created on a node",
    "placeholder": "that only hold capacity",
    "provider_system": "of the provider's own",
    "no_pod_record": "known from events alone",
    "before_coverage": "placed before watching began",
}


def blocks(report: Report) -> Iterator[Block]:
    basis = report.basis
    if basis.coverage and report.data_until > report.started_at:
        so_far = " so far" * (report.data_until < report.ended_at)
        yield table(
            f"The share of the {report.period}{so_far} that was watched",
            ["Cluster", "Pods", "Nodes", "Events", "Gaps"],
            [
                [
                    Cell(each.cluster, PROVIDERS.get(each.provider, "")),
                    *(percent(share, 1) for share in (each.pods, each.nodes, each.events)),
                    _gaps(each, report.data_until, report.time_zone),
                ]
                for each in basis.coverage
            ],
            prose=["Gaps"],
            limit=None,
        )
    sentences = []
    if basis.waits_held_up:
        unknown = basis.waits_with_unknown_cause
        causes = f"the cause of {unknown:,} is unknown" if unknown else "each has a known cause"
        sentences.append(f"Faults held up {count(basis.waits_held_up, 'wait')}, and {causes}.")
    if share := basis.unknown_share_of_fault_gpu_hours:
        sentences.append(f"Of the GPU-hours lost to faults, {percent(share, 1)} have an unknown cause.")
    if basis.excluded_pods:
        reasons = (f"{pods:,} {_EXCLUDED.get(why, why)}" for why, pods in basis.excluded_pods.items())
        sentences.append(f"Pods whose waits are left out: {listed(reasons, len(basis.excluded_pods))}.")
    if sentences:
        yield " ".join(sentences)
    yield report.definitions


def _gaps(coverage: Coverage, until: datetime, zone: str) -> Cell:
    only = f"Namespaces: {listed(coverage.namespaces, 3)}" if coverage.namespaces else ""
    if coverage.from_files:
        return Cell("Known from imported files alone")
    # In an unfinished period, each cluster's data ends at its own last heartbeat. That short gap is not
    # shown.
    gaps = [gap for gap in coverage.gaps if gap.ended_at < until or until - gap.started_at > _HEARTBEATS]
    if not gaps:
        return Cell("No gaps", only)
    longest = max(gaps, key=lambda gap: gap.ended_at - gap.started_at)
    length = duration((longest.ended_at - longest.started_at).total_seconds())
    others = f"{len(gaps):,}, the longest " if len(gaps) > 1 else ""
    return Cell(f"{others}{length} from {moment(longest.started_at, zone)}", only)
