-- Groups scale-ups into requests. An autoscaler retries a failed one within 35 minutes, and Karpenter makes a
-- separate claim for each node.
CREATE OR REPLACE MACRO work.requests(since) AS TABLE
WITH marked AS (
    SELECT *, coalesce(
               (lag(outcome) OVER own IN ('failed', 'partial')
                AND triggered_at <= lag(coalesce(ended_at, triggered_at)) OVER own + INTERVAL 35 MINUTE)
               OR (claim IS NOT NULL AND triggered_at <= lag(triggered_at) OVER own + INTERVAL 10 SECOND),
               false) AS continues
    FROM work.described_scale_ups WHERE triggered_at >= since
    WINDOW own AS (PARTITION BY cluster, node_group, gpu_family ORDER BY triggered_at, scale_up_id)
), numbered AS (
    SELECT *, count(*) FILTER (NOT continues)
                  OVER (PARTITION BY cluster, node_group, gpu_family ORDER BY triggered_at, scale_up_id) AS request
    FROM marked
)
SELECT cluster, provider, node_group, min(node_pool) AS node_pool, gpu_family, min(region) AS region,
       bool_or(spot) AS spot, min(triggered_at) AS requested_at, max(triggered_at) AS last_tried_at,
       count(*) AS scale_ups,
       CASE WHEN bool_or(outcome IN ('failed', 'partial')) THEN false WHEN bool_and(outcome = 'succeeded') THEN true END
           AS worked,
       min_by(failure_class, (triggered_at, scale_up_id)) FILTER (failure_class IS NOT NULL) AS failure_class,
       count(*) FILTER (failure_class = 'cloud_stockout') AS stockouts,
       CASE WHEN max_by(outcome, (triggered_at, scale_up_id)) = 'succeeded'
            THEN work.seconds_between(requested_at, max(ended_at) FILTER (outcome = 'succeeded')) END
           AS seconds_to_usable
FROM numbered GROUP BY cluster, provider, node_group, gpu_family, request;

CREATE OR REPLACE VIEW node_requests AS FROM work.requests(TIMESTAMPTZ '-infinity');
