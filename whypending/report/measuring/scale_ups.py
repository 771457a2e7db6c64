"""The period's scale-ups, and where they failed most."""

import re

import msgspec

from whypending.model.providers import PLACEMENT_LABELS
from whypending.report.figures import Attempts, ScaleUps
from whypending.report.measuring.scope import IN_CLUSTER, Scope, in_period

_WORST = 3
_PLACED = f"(^|[,;])({'|'.join(map(re.escape, PLACEMENT_LABELS))})(=| In )"

_ATTEMPTS = f"""
    WITH attempts AS MATERIALIZED (
        FROM work.described_scale_ups WHERE {in_period("triggered_at")} AND {IN_CLUSTER} {{for_team}}
    ), compact AS (
        -- A group that never had a node shows its placement only in what its pods select.
        SELECT scale_up_id FROM work.scale_up_pods JOIN work.pod_lives USING (subject)
        WHERE scale_up_id IN (SELECT scale_up_id FROM attempts WHERE failure_class = 'cloud_stockout')
          AND regexp_matches(concat_ws(',', selector, affinity), $placed)
    ), views AS (
        SELECT 'total' AS grouped_by, NULL AS place, NULL AS name, * FROM attempts
        UNION ALL SELECT 'cluster', cluster, NULL, * FROM attempts
        UNION ALL SELECT 'group', cluster, node_group, * FROM attempts WHERE node_group IS NOT NULL
        UNION ALL SELECT 'zone', cluster, zone, * FROM attempts WHERE zone IS NOT NULL
        UNION ALL SELECT 'type', cluster, instance_type, * FROM attempts WHERE instance_type IS NOT NULL
    ), counted AS (
        SELECT *, placement IS NOT NULL OR scale_up_id IN (FROM compact) AS is_compact FROM views
    )
    SELECT grouped_by, place AS cluster, name, count(*) AS attempts,
           count(*) FILTER (outcome = 'succeeded') AS succeeded,
           count(*) FILTER (outcome = 'partial') AS partial, count(*) FILTER (outcome = 'failed') AS failed,
           count(*) - succeeded - partial - failed AS undecided,
           succeeded / nullif(succeeded + partial + failed, 0) AS success_rate,
           quantile_disc(seconds_to_usable, 0.5) AS median_seconds_to_usable,
           max(seconds_to_usable) AS longest_seconds_to_usable,
           coalesce(sum(greatest(requested_nodes - coalesce(joined_nodes, 0), 1))
                    FILTER (failure_class = 'node_never_joined'), 0)::BIGINT AS nodes_never_joined,
           count(*) FILTER (failure_class = 'cloud_stockout') AS stockouts,
           count(*) FILTER (failure_class = 'cloud_stockout' AND spot) AS spot_stockouts,
           count(*) FILTER (failure_class = 'cloud_stockout' AND is_compact) AS compact_placement_stockouts,
           list_max([(kind.value, kind.key) FOR kind IN map_entries(histogram(failure_class))])[2]
               AS commonest_failure
    FROM counted GROUP BY grouped_by, place, name
    ORDER BY partial + failed DESC, success_rate, place, name
"""
FOR_TEAM = """
    AND (cluster, scale_up_id) IN (
        SELECT (cluster, scale_up_id) FROM scale_up_pods JOIN pod_waits USING (cluster, pod_uid)
        WHERE team = $team)
"""


def measure(scope: Scope) -> ScaleUps:
    """For a team, those that were made for its pods."""
    rows = scope.rows(_ATTEMPTS.format(for_team=FOR_TEAM if scope.team else ""), placed=_PLACED)

    def by(grouping: str) -> list[Attempts]:
        return [msgspec.convert(row, Attempts) for row in rows if row["grouped_by"] == grouping]

    def worst(grouping: str) -> list[Attempts]:
        return [each for each in by(grouping) if each.failed or each.partial][:_WORST]

    return ScaleUps(
        total=next(iter(by("total")), None),
        clusters=by("cluster"),
        worst_groups=worst("group"),
        worst_zones=worst("zone"),
        worst_machine_types=worst("type"),
    )
