-- What the store remembers of the settings, so that dashboards and people see what the report sees.
CREATE OR REPLACE MACRO work.setting(name) AS (SELECT min(value)::JSON FROM work.settings WHERE key = name);

-- The defaults are those of `model/settings/report.py`. A test checks that the two agree.
CREATE OR REPLACE VIEW targets AS
SELECT key AS target, unnest(from_json(value, '{
           "measure": "VARCHAR", "work": "VARCHAR", "percent": "DOUBLE", "within_seconds": "DOUBLE",
           "team": "VARCHAR", "cluster": "VARCHAR", "kind": "VARCHAR", "priority_class": "VARCHAR"}'))
FROM (SELECT coalesce(work.setting('report.targets'), '{
    "gpu": {"measure": "time_to_schedule", "work": "gpu", "percent": 95, "within_seconds": 600},
    "other": {"measure": "time_to_schedule", "work": "other", "percent": 99, "within_seconds": 300},
    "jobs": {"measure": "time_to_start", "work": "gpu", "percent": 90, "within_seconds": 3600}}') AS tables
), json_each(tables);

-- `prices` is the setting `report.prices`. The most specific table that has the chip gives its price: by the
-- model's exact name, else its family, else another name for the chip. Failing that, `default` is used.
CREATE OR REPLACE MACRO work.price(prices, cloud, model, on_spot) AS (
    SELECT arg_min({amount: amount, is_default: chip = 'default'},
                   [chip = 'default', NOT for_spot, for_cloud IS NULL, chip <> lower(model),
                    chip <> lower(work.gpu_family(model))]::BIGINT[] || [place::BIGINT])
    FROM (
        SELECT lower(key) AS chip, lower(work.gpu_family(key)) AS family, value::DOUBLE AS amount, id AS place,
               contains(lower(path), 'spot') AS for_spot,
               nullif(regexp_extract(lower(path), '^\$\.(\w+)', 1), 'spot').nullif('') AS for_cloud
        FROM (SELECT prices AS tables), json_tree(tables) WHERE type <> 'OBJECT'
    )
    WHERE (on_spot OR NOT for_spot) AND coalesce(for_cloud = cloud, true)
      AND (chip IN ('default', lower(model)) OR family = lower(work.gpu_family(model)))
);

CREATE OR REPLACE MACRO gpu_hour_price(cloud, model, on_spot) AS
    work.price(coalesce(work.setting('report.prices'), '{}'), cloud, model, on_spot).amount;

CREATE OR REPLACE MACRO price_currency() AS coalesce(work.setting('report.currency') ->> '$', 'USD');

-- The cluster's clock advances while any kind is watched, but freshness depends on when pods last were.
CREATE OR REPLACE VIEW freshness AS
SELECT cluster, min(provider) AS provider, coalesce(bool_or(c.watched), false) AS watched,
       coalesce(CASE WHEN bool_or(c.watched) THEN max(ended_at) FILTER (kind = 'Pod') END, min(clock)) AS as_of,
       'clusters.' || cluster || '.retired' IN (SELECT key FROM work.settings WHERE value = 'true') AS retired
FROM clusters LEFT JOIN work.coverage c USING (cluster) WHERE clock IS NOT NULL GROUP BY cluster;
