/* Stockouts by chip and region. One that was retried counts once, and `tries` counts every time. */
SELECT provider, region, gpu_family, count(*) AS stockouts, sum(stockouts) AS tries, max(last_tried_at) AS latest
FROM node_requests
WHERE node_requests.stockouts > 0
GROUP BY ALL ORDER BY tries DESC;
