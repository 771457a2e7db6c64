/* The images that take longest to pull. */
SELECT image, count(*) AS pulls, quantile_disc(image_pull_seconds, 0.5) AS p50_seconds,
       max(image_pull_seconds) AS max_seconds
FROM pod_waits
WHERE image_pull_seconds > 0
GROUP BY ALL ORDER BY max_seconds DESC LIMIT 10;
