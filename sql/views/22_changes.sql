-- Each period in which a kind was not watched, between two in which it was.
CREATE OR REPLACE VIEW work.gaps AS
SELECT cluster, kind, namespace, started_at AS gap_ended_at,
       max(ended_at) OVER (PARTITION BY cluster, kind, namespace ORDER BY started_at
                           ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS gap_started_at
FROM work.coverage WHERE watched QUALIFY gap_started_at < gap_ended_at;

-- Edits to one object are stored as such. Changes to a pool's image or a group's maximum are derived here, by
-- comparing two subjects.
CREATE OR REPLACE VIEW work.changes AS
WITH first_nodes AS (
    -- Leave out nodes whose image was changed in place, since their original image is no longer on record.
    SELECT cluster, node_pool, node_image AS after, min(registered_at) AS changed_at FROM work.nodes
    WHERE node_pool IS NOT NULL AND node_image IS NOT NULL
      AND subject NOT IN (SELECT subject FROM work.edits WHERE field = 'node_image')
    GROUP BY ALL
), images AS (
    SELECT *, lag(after) OVER own AS before FROM first_nodes
    WINDOW own AS (PARTITION BY cluster, node_pool ORDER BY changed_at, after)
    QUALIFY changed_at > lag(changed_at) OVER own
), maxima AS (
    SELECT cluster, node_group, observed_at AS changed_at, max_size,
           lag(max_size) OVER own AS old_max, lag(observed_at) OVER own AS previous_at
    FROM work.group_states WHERE node_group IS NOT NULL AND max_size IS NOT NULL
    WINDOW own AS (PARTITION BY cluster, node_group ORDER BY observed_at) QUALIFY old_max <> max_size
), every AS (
    SELECT * EXCLUDE (subject), kind AS watched_kind FROM work.edits
    -- An object that existed before watching began does not count as created.
    WHERE field <> 'created' OR changed_at >= (
        SELECT date_trunc('second', min(started_at)) FROM work.coverage c WHERE c.cluster = edits.cluster AND watched)
    UNION ALL BY NAME
    SELECT cluster, 'NodePool' AS kind, node_pool AS name, node_pool, 'node_image' AS field, before, after,
           changed_at, true AS restricts
    FROM images
    UNION ALL BY NAME
    SELECT cluster, 'NodeGroup' AS kind, regexp_replace(node_group, '^https?://.*/', '') AS name, 'limit' AS field,
           'nodes=' || old_max AS before, 'nodes=' || max_size AS after, changed_at, previous_at,
           max_size < old_max AS restricts, 'AutoscalerStatus' AS watched_kind
    FROM maxima
)
-- Changes made during a gap are first seen in the list that ends it, which can take a few seconds.
SELECT e.* EXCLUDE (watched_kind, previous_at), (
    SELECT min(greatest(gap_started_at, previous_at)) FROM work.gaps g
    WHERE (g.cluster, g.kind) = (e.cluster, watched_kind) AND coalesce(g.namespace = e.namespace, true)
      AND previous_at < gap_ended_at AND changed_at BETWEEN gap_started_at AND gap_ended_at + INTERVAL 5 SECOND
) AS gap_started_at
FROM every e;

CREATE OR REPLACE VIEW changes AS
SELECT cluster, provider, changed_at, kind, namespace, name, field, before, after, changed_by, node_pool,
       gap_started_at
FROM work.changes JOIN clusters USING (cluster);
