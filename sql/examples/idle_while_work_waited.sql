/* GPU-hours of waiting for each chip, and how many of them idle GPUs would have covered. */
SELECT gpu_family, sum(waiting) / 12 AS waited, sum(idle_here) / 12 AS idle_in_the_same_cluster,
       sum(idle_elsewhere) / 12 AS idle_in_another
FROM gpu_demand
GROUP BY ALL ORDER BY waited DESC;
