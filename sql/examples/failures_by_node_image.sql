/* Whether one node image fails more than the others. Spot reclaim and drains are not the image's doing. */
SELECT provider, node_image, count(*) AS nodes, count(uid) AS failed, failed / count(*) AS failed_share
FROM nodes
LEFT JOIN (SELECT DISTINCT uid FROM failures WHERE kind = 'Node' AND category = 'node') ON uid = node_uid
GROUP BY provider, node_image ORDER BY failed_share DESC;
