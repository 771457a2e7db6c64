/* Stockouts by zone and machine type, with those of spot and compact placement pools told apart. */
SELECT provider, zone, instance_type, count(*) AS stockouts, count(*) FILTER (spot) AS on_spot,
       count(placement) AS on_compact_placement, max(triggered_at) AS latest
FROM scale_ups
WHERE failure_class = 'cloud_stockout'
GROUP BY ALL ORDER BY stockouts DESC;
