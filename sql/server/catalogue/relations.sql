-- The store's schemas, relations and columns, as PostgreSQL 15 would describe them.
-- Fixed OIDs are PostgreSQL's: 10 is the first user, 11 pg_catalog, 1259 pg_class, and 1663 the tablespace.

-- Clients treat an OID below 16384 as a system object.
CREATE MACRO store_oid(id) AS id + 16384;
CREATE MACRO read_privilege() AS [pg.only_user() || '=r/' || pg.only_user()];

CREATE VIEW store_relations AS
SELECT pg.store_oid(duckdb_oid) AS oid, pg.store_oid(schema_oid) AS schema_oid, schema_name, name, kind, comment,
    column_count, definition, schema_name = 'main' AS is_public
FROM (
    SELECT view_oid AS duckdb_oid, database_name, schema_oid, schema_name, view_name AS name, 'v' AS kind, comment,
        column_count, regexp_replace(sql, '(?s)^CREATE VIEW .*? AS ', '') AS definition
    FROM duckdb_views() WHERE NOT internal
    UNION ALL
    SELECT table_oid, database_name, schema_oid, schema_name, table_name, 'r', comment, column_count, NULL
    FROM duckdb_tables()
)
WHERE database_name = current_database()
ORDER BY NOT is_public, schema_name, name;

-- A column's type is the one in which its values are sent.
CREATE VIEW store_columns AS
SELECT pg.store_oid(table_oid) AS relation_oid, c.schema_name, c.table_name, c.column_name, c.column_index,
    c.comment, c.is_nullable, t.oid AS type_oid, t.name AS type_name, t.sql_name, t.size
FROM duckdb_columns() c
LEFT JOIN pg.wire_types w ON w.family =
    if(regexp_matches(c.data_type, '\]$|^(STRUCT|MAP|TUPLE)'), 'NESTED', split_part(c.data_type, '(', 1))
JOIN pg.fixed_types t ON t.oid = coalesce(w.oid, 25)
WHERE database_name = current_database();

CREATE VIEW pg_database AS
SELECT 5::OID AS oid, current_database() AS datname, 10::OID AS datdba, 6 AS encoding, 'c' AS datlocprovider,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663::OID AS dattablespace,
    'C' AS datcollate, 'C' AS datctype, NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl;

CREATE VIEW pg_tablespace AS
SELECT 1663::OID AS oid, 'pg_default' AS spcname, 10::OID AS spcowner, NULL::TEXT[] AS spcacl,
    NULL::TEXT[] AS spcoptions;

CREATE VIEW pg_am AS SELECT 2::OID AS oid, 'heap' AS amname, '-' AS amhandler, 't' AS amtype;

CREATE VIEW pg_roles AS
SELECT 10::OID AS oid, pg.only_user() AS rolname, false AS rolsuper, true AS rolinherit,
    false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication,
    -1 AS rolconnlimit, '********' AS rolpassword, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls,
    NULL::TEXT[] AS rolconfig;

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
    rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd, rolvaliduntil AS valuntil,
    rolconfig AS useconfig
FROM pg.pg_roles;

CREATE VIEW pg_settings AS
SELECT name, setting, NULL::TEXT AS unit, NULL::TEXT AS category, NULL::TEXT AS short_desc,
    NULL::TEXT AS extra_desc, 'internal' AS context, 'string' AS vartype, 'default' AS source,
    setting AS boot_val, setting AS reset_val
FROM pg.fixed_settings;

CREATE VIEW pg_get_keywords AS
SELECT keyword_name AS word,
    CASE keyword_category WHEN 'reserved' THEN 'R' WHEN 'unreserved' THEN 'U' WHEN 'type_function' THEN 'T'
        ELSE 'C' END AS catcode,
    keyword_category AS catdesc
FROM duckdb_keywords();

CREATE VIEW pg_namespace AS
SELECT oid, nspname, 10::OID AS nspowner, NULL::TEXT[] AS nspacl
FROM (
    SELECT pg.store_oid(oid) AS oid, schema_name AS nspname FROM duckdb_schemas()
    WHERE database_name = current_database()
    UNION ALL SELECT 11, 'pg_catalog'
)
ORDER BY nspname != 'main', nspname;

CREATE VIEW pg_class AS
SELECT oid, name AS relname, schema_oid AS relnamespace, 0::OID AS reltype, 0::OID AS reloftype,
    10::OID AS relowner, if(kind = 'r', 2, 0)::OID AS relam, 0::OID AS relfilenode, 0::OID AS reltablespace,
    0 AS relpages, -1::REAL AS reltuples, 0 AS relallvisible, 0::OID AS reltoastrelid, false AS relhasindex,
    false AS relisshared, 'p' AS relpersistence, kind AS relkind, column_count::INT2 AS relnatts,
    0::INT2 AS relchecks, false AS relhasrules, false AS relhastriggers, false AS relhassubclass,
    false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated, 'd' AS relreplident,
    false AS relispartition, 0::OID AS relrewrite, pg.read_privilege() AS relacl, NULL::TEXT[] AS reloptions,
    NULL::TEXT AS relpartbound
FROM pg.store_relations;

CREATE VIEW pg_attribute AS
SELECT relation_oid AS attrelid, column_name AS attname, type_oid::OID AS atttypid, -1 AS attstattarget,
    size::INT2 AS attlen, column_index::INT2 AS attnum, 0 AS attndims, -1 AS attcacheoff, -1 AS atttypmod,
    size BETWEEN 1 AND 8 AS attbyval, 'i' AS attalign, 'p' AS attstorage, '' AS attcompression,
    NOT is_nullable AS attnotnull, false AS atthasdef, false AS atthasmissing, '' AS attidentity,
    '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount, 0::OID AS attcollation,
    NULL::TEXT[] AS attacl, NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
FROM pg.store_columns
ORDER BY attrelid, attnum;

CREATE VIEW pg_description AS
SELECT oid AS objoid, 1259::OID AS classoid, 0 AS objsubid, comment AS description
FROM pg.store_relations WHERE comment IS NOT NULL
UNION ALL
SELECT pg.store_oid(table_oid), 1259, column_index, comment
FROM duckdb_columns() WHERE database_name = current_database() AND comment IS NOT NULL
UNION ALL
SELECT oid, 2615, 0, if(nspname = 'main', 'The public views.', 'Internal: any release may change it.')
FROM pg.pg_namespace WHERE nspname != 'pg_catalog';

CREATE TABLE named_types AS
SELECT oid::OID AS oid, name, sql_name, size, category, 0::OID AS element_oid, array_oid::OID AS array_oid,
    regexp_replace(receive, 'recv$', '') AS function_stem
FROM pg.fixed_types
UNION ALL
SELECT array_oid, '_' || name, sql_name || '[]', -1, 'A', oid, 0, 'array_' FROM pg.fixed_types;

CREATE VIEW pg_type AS
SELECT oid, name AS typname, 11::OID AS typnamespace, 10::OID AS typowner, size::INT2 AS typlen,
    size BETWEEN 1 AND 8 AS typbyval, 'b' AS typtype, category AS typcategory, false AS typispreferred,
    true AS typisdefined, ',' AS typdelim, 0::OID AS typrelid, element_oid AS typelem, array_oid AS typarray,
    function_stem || 'in' AS typinput, function_stem || 'out' AS typoutput,
    function_stem || 'recv' AS typreceive, function_stem || 'send' AS typsend, '-' AS typmodin,
    '-' AS typmodout, '-' AS typanalyze, 'i' AS typalign, 'p' AS typstorage, false AS typnotnull,
    0::OID AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0::OID AS typcollation, NULL::TEXT AS typdefaultbin,
    NULL::TEXT AS typdefault, NULL::TEXT[] AS typacl
FROM pg.named_types;

CREATE VIEW pg_tables AS
SELECT schema_name AS schemaname, name AS tablename, pg.only_user() AS tableowner, NULL::TEXT AS tablespace,
    false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM pg.store_relations WHERE kind = 'r';

CREATE VIEW pg_views AS
SELECT schema_name AS schemaname, name AS viewname, pg.only_user() AS viewowner, definition
FROM pg.store_relations WHERE kind = 'v';

-- `information_schema.NAME` is `information_schema_NAME` here. DuckDB's own serves for the other names.

CREATE VIEW information_schema_schemata AS
SELECT * REPLACE (pg.only_user() AS schema_owner) FROM system.information_schema.schemata
WHERE catalog_name = current_database()
ORDER BY schema_name != 'main', schema_name;

CREATE VIEW information_schema_tables AS
SELECT * REPLACE ('NO' AS is_insertable_into) FROM system.information_schema.tables
WHERE table_catalog = current_database()
ORDER BY table_schema != 'main', table_schema, table_name;

CREATE VIEW information_schema_views AS
FROM system.information_schema.views WHERE table_catalog = current_database()
ORDER BY table_schema != 'main', table_schema, table_name;

CREATE VIEW information_schema_columns AS
SELECT own.* REPLACE (
    sent.sql_name AS data_type, own.table_catalog AS udt_catalog, 'pg_catalog' AS udt_schema,
    sent.type_name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable)
FROM system.information_schema.columns own
JOIN pg.store_columns sent ON (sent.schema_name, sent.table_name, sent.column_name) =
    (own.table_schema, own.table_name, own.column_name)
WHERE own.table_catalog = current_database()
ORDER BY own.table_schema != 'main', own.table_schema, own.table_name, own.ordinal_position;

CREATE VIEW information_schema_tables_of_main AS FROM pg.information_schema_tables WHERE table_schema = 'main';
CREATE VIEW information_schema_columns_of_main AS FROM pg.information_schema_columns WHERE table_schema = 'main';
