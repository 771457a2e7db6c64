/* Why nodes were drained. The reason is null where the records do not show it. */
SELECT cluster, drain_reason, count(*) AS nodes, max(removed_at) AS latest
FROM nodes
WHERE end_reason = 'node_drained' OR drain_reason IS NOT NULL
GROUP BY ALL ORDER BY cluster, nodes DESC;
