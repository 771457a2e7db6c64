-- PostgreSQL's functions that DuckDB lacks, or answers otherwise.
-- DuckDB copies an argument to each place that uses it. The estimate in `complexity.py` allows for four.

-- The server and the session

CREATE MACRO version() AS 'PostgreSQL 15.0 (whypending, DuckDB ' || pg.duckdb_version() || ')';
CREATE MACRO current_schemas(with_implicit) AS if(with_implicit, ['pg_catalog', 'main'], ['main']);
CREATE MACRO pg_get_userbyid(id) AS if(id = 10, pg.only_user(), NULL);
CREATE MACRO pg_encoding_to_char(id) AS if(id = 6, 'UTF8', '');
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_advisory_unlock_all() AS NULL::TEXT;

CREATE MACRO setting_named(asked) AS
    (SELECT map(list(lower(name)), list(setting)) FROM pg.fixed_settings)[lower(asked)];
CREATE MACRO current_setting(asked, may_be_missing := false) AS coalesce(pg.setting_named(asked),
    if(may_be_missing, NULL, error('unrecognized configuration parameter "' || asked || '"')));
-- Like SET, it changes nothing. It gives the value that holds.
CREATE MACRO set_config(asked, wanted, is_local) AS pg.current_setting(asked);

-- Names and text

CREATE MACRO quote_ident(word) AS
    if(regexp_full_match(word, '[a-z_][a-z0-9_]*') AND NOT list_contains(pg.reserved_words(), word),
        word, '"' || replace(word, '"', '""') || '"');
CREATE MACRO quote_literal(word) AS '''' || replace(word::TEXT, '''', '''''') || '''';
CREATE MACRO parse_ident(path) AS list_transform(
    regexp_extract_all(path, '"(?:[^"]|"")*"|[^.\s"]+'),
    lambda part: if(part[1] = '"', replace(part[2:-2], '""', '"'), lower(part)));

-- Arrays

CREATE MACRO array_lower(items, dimension) AS if(len(items) > 0 AND dimension = 1, 1, NULL);
CREATE MACRO array_upper(items, dimension) AS if(dimension = 1, nullif(len(items), 0), NULL)::INT;
CREATE MACRO array_remove(items, unwanted) AS list_filter(items, lambda item: item IS DISTINCT FROM unwanted);
CREATE MACRO _pg_expandarray(items) AS
    unnest(list_transform(items, lambda item, place: {'x': item, 'n': place::INT}));

-- A cast to regclass, regtype, regnamespace or regrole calls the macro of that name, which gives an OID.
-- Where the OID is shown or cast to text, the macro that ends in `_name` gives its name.

CREATE VIEW relation_paths AS
SELECT oid, schema_name || '.' || name AS path, if(is_public, name, path) AS shortest_path
FROM pg.store_relations
UNION ALL
SELECT CASE name WHEN 'pg_class' THEN 1259 WHEN 'pg_namespace' THEN 2615
        ELSE 12000 + row_number() OVER (ORDER BY name) END,
    'pg_catalog.' || name, name
FROM pg.own_relations WHERE starts_with(name, 'pg_');

CREATE MACRO plain_path(asked) AS array_to_string(pg.parse_ident(asked::TEXT), '.');
CREATE MACRO to_regclass(asked) AS (
    SELECT map(list(spelling), list(oid))
    FROM (SELECT DISTINCT oid, unnest([path, shortest_path]) AS spelling FROM pg.relation_paths)
)[pg.plain_path(asked)];
CREATE MACRO to_regtype(asked) AS (
    SELECT map(list(spelling), list(oid))
    FROM (SELECT DISTINCT oid, unnest([name, sql_name, regexp_replace(name, '^_(.*)', '\1[]')]) AS spelling
        FROM pg.named_types)
)[regexp_replace(lower(asked::TEXT), '^pg_catalog\.|"', '', 'g')];
CREATE MACRO to_regnamespace(asked) AS
    (SELECT map(list(nspname), list(oid)) FROM pg.pg_namespace)[pg.plain_path(asked)];
CREATE MACRO to_regrole(asked) AS if(pg.plain_path(asked) = pg.only_user(), 10, NULL)::OID;

CREATE MACRO oid_or_error(asked, found, noun) AS
    coalesce(TRY_CAST(asked AS OID), found, error(noun || ' "' || asked || '" does not exist'));
CREATE MACRO regclass(asked) AS pg.oid_or_error(asked, pg.to_regclass(asked), 'relation');
CREATE MACRO regtype(asked) AS pg.oid_or_error(asked, pg.to_regtype(asked), 'type');
CREATE MACRO regnamespace(asked) AS pg.oid_or_error(asked, pg.to_regnamespace(asked), 'schema');
CREATE MACRO regrole(asked) AS pg.oid_or_error(asked, pg.to_regrole(asked), 'role');

CREATE MACRO name_or_number(id, found) AS coalesce(found, if(id = 0, '-', id::TEXT));
CREATE MACRO regclass_name(id) AS
    pg.name_or_number(id, (SELECT map(list(oid), list(shortest_path)) FROM pg.relation_paths)[id]);
CREATE MACRO regtype_name(id) AS
    pg.name_or_number(id, (SELECT map(list(oid), list(sql_name)) FROM pg.named_types)[id]);
CREATE MACRO regnamespace_name(id) AS
    pg.name_or_number(id, (SELECT map(list(oid), list(nspname)) FROM pg.pg_namespace)[id]);
CREATE MACRO regrole_name(id) AS pg.name_or_number(id, pg.pg_get_userbyid(id));

-- No function has an OID, so a regproc is its name.
CREATE MACRO regproc(asked) AS if(asked::TEXT = '0', '-', pg.parse_ident(asked::TEXT)[-1]);

-- Relations, columns and types

CREATE MACRO format_type(id, modifier) AS pg.regtype_name(id::OID);
CREATE MACRO pg_table_is_visible(id) AS id::OID IN (SELECT oid FROM pg.store_relations WHERE is_public);
CREATE MACRO pg_get_viewdef(asked, pretty := false) AS
    (SELECT map(list(oid), list(definition)) FROM pg.store_relations)[pg.regclass(asked)];
CREATE MACRO col_description(id, place) AS
    (SELECT map(list([objoid, objsubid]), list(description)) FROM pg.pg_description)[[id::OID, place::OID]];
CREATE MACRO obj_description(id, catalogue := NULL) AS pg.col_description(id, 0);

-- The one user may read everything, and do nothing else.

CREATE MACRO only_reads(rights) AS regexp_matches(rights, '(?i)(select|usage|connect)\s*(,|$)');
CREATE MACRO has_table_privilege(what, rights) AS pg.only_reads(rights),
    (who, what, rights) AS pg.only_reads(rights);
CREATE MACRO has_any_column_privilege(what, rights) AS pg.only_reads(rights),
    (who, what, rights) AS pg.only_reads(rights);
CREATE MACRO has_column_privilege(what, part, rights) AS pg.only_reads(rights),
    (who, what, part, rights) AS pg.only_reads(rights);
CREATE MACRO has_schema_privilege(what, rights) AS pg.only_reads(rights),
    (who, what, rights) AS pg.only_reads(rights);
CREATE MACRO has_database_privilege(what, rights) AS pg.only_reads(rights),
    (who, what, rights) AS pg.only_reads(rights);

-- DuckDB does not measure these, and NULL says so.

CREATE MACRO pg_database_size(what) AS NULL::INT8;
CREATE MACRO pg_indexes_size(what) AS NULL::INT8;
CREATE MACRO pg_relation_size(what, fork := NULL) AS NULL::INT8;
CREATE MACRO pg_table_size(what) AS NULL::INT8;
CREATE MACRO pg_total_relation_size(what) AS NULL::INT8;
CREATE MACRO pg_tablespace_location(id) AS '';

-- These describe the kinds of object in `absent.sql`. PostgreSQL too gives NULL for one that is not there.

CREATE MACRO pg_get_constraintdef(id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg_get_expr(expression, id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg_get_function_arguments(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_identity_arguments(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_result(id) AS NULL::TEXT;
CREATE MACRO pg_get_function_sqlbody(id) AS NULL::TEXT;
CREATE MACRO pg_get_indexdef(id, place := 0, pretty := false) AS NULL::TEXT;
CREATE MACRO pg_get_partkeydef(id) AS NULL::TEXT;
CREATE MACRO pg_get_ruledef(id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg_get_serial_sequence(what, part) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::TEXT;
CREATE MACRO pg_get_triggerdef(id, pretty := false) AS NULL::TEXT;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_stat_get_numscans(id) AS NULL::INT8;
