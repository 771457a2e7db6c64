-- The kinds of object that a store has none of. Clients ask for them all the same, by these columns.

CREATE TABLE pg_aggregate (aggfnoid OID, aggkind TEXT, aggtransfn TEXT, aggfinalfn TEXT, aggtranstype OID);
CREATE TABLE pg_attrdef (oid OID, adrelid OID, adnum INT2, adbin TEXT);
CREATE TABLE pg_auth_members (roleid OID, member OID, grantor OID, admin_option BOOL);
CREATE TABLE pg_available_extensions (name TEXT, default_version TEXT, installed_version TEXT, comment TEXT);
CREATE TABLE pg_collation (
    oid OID, collname TEXT, collnamespace OID, collowner OID, collprovider TEXT, collisdeterministic BOOL,
    collencoding INT, collcollate TEXT, collctype TEXT, colliculocale TEXT, collversion TEXT);
CREATE TABLE pg_constraint (
    oid OID, conname TEXT, connamespace OID, contype TEXT, condeferrable BOOL, condeferred BOOL,
    convalidated BOOL, conrelid OID, contypid OID, conindid OID, conparentid OID, confrelid OID,
    confupdtype TEXT, confdeltype TEXT, confmatchtype TEXT, conislocal BOOL, coninhcount INT,
    connoinherit BOOL, conkey INT2[], confkey INT2[], conbin TEXT);
CREATE TABLE pg_conversion (oid OID, conname TEXT, connamespace OID, conforencoding INT, contoencoding INT);
CREATE TABLE pg_default_acl (
    oid OID, defaclrole OID, defaclnamespace OID, defaclobjtype TEXT, defaclacl TEXT[]);
CREATE TABLE pg_depend (
    classid OID, objid OID, objsubid INT, refclassid OID, refobjid OID, refobjsubid INT, deptype TEXT);
CREATE TABLE pg_enum (oid OID, enumtypid OID, enumsortorder REAL, enumlabel TEXT);
CREATE TABLE pg_event_trigger (
    oid OID, evtname TEXT, evtevent TEXT, evtowner OID, evtfoid OID, evtenabled TEXT, evttags TEXT[]);
CREATE TABLE pg_extension (
    oid OID, extname TEXT, extowner OID, extnamespace OID, extrelocatable BOOL, extversion TEXT,
    extconfig OID[], extcondition TEXT[]);
CREATE TABLE pg_foreign_data_wrapper (
    oid OID, fdwname TEXT, fdwowner OID, fdwhandler OID, fdwvalidator OID, fdwacl TEXT[], fdwoptions TEXT[]);
CREATE TABLE pg_foreign_server (
    oid OID, srvname TEXT, srvowner OID, srvfdw OID, srvtype TEXT, srvversion TEXT, srvacl TEXT[],
    srvoptions TEXT[]);
CREATE TABLE pg_foreign_table (ftrelid OID, ftserver OID, ftoptions TEXT[]);
CREATE TABLE pg_index (
    indexrelid OID, indrelid OID, indnatts INT2, indnkeyatts INT2, indisunique BOOL, indnullsnotdistinct BOOL,
    indisprimary BOOL, indisexclusion BOOL, indimmediate BOOL, indisclustered BOOL, indisvalid BOOL,
    indcheckxmin BOOL, indisready BOOL, indislive BOOL, indisreplident BOOL, indkey INT2[],
    indcollation OID[], indclass OID[], indoption INT2[], indexprs TEXT, indpred TEXT);
CREATE TABLE pg_inherits (inhrelid OID, inhparent OID, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_language (oid OID, lanname TEXT, lanowner OID, lanispl BOOL, lanpltrusted BOOL);
CREATE TABLE pg_matviews (
    schemaname TEXT, matviewname TEXT, matviewowner TEXT, tablespace TEXT, hasindexes BOOL, ispopulated BOOL,
    definition TEXT);
CREATE TABLE pg_opclass (
    oid OID, opcmethod OID, opcname TEXT, opcnamespace OID, opcowner OID, opcfamily OID, opcintype OID,
    opcdefault BOOL, opckeytype OID);
CREATE TABLE pg_partitioned_table (partrelid OID, partstrat TEXT, partnatts INT2, partattrs INT2[]);
CREATE TABLE pg_policy (
    oid OID, polname TEXT, polrelid OID, polcmd TEXT, polpermissive BOOL, polroles OID[], polqual TEXT,
    polwithcheck TEXT);
CREATE TABLE pg_proc (
    oid OID, proname TEXT, pronamespace OID, proowner OID, prolang OID, procost REAL, prorows REAL,
    provariadic OID, prokind TEXT, prosecdef BOOL, proleakproof BOOL, proisstrict BOOL, proretset BOOL,
    provolatile TEXT, proparallel TEXT, pronargs INT2, pronargdefaults INT2, prorettype OID, proargtypes OID[],
    proallargtypes OID[], proargmodes TEXT[], proargnames TEXT[], proargdefaults TEXT, prosrc TEXT,
    probin TEXT, proconfig TEXT[], proacl TEXT[]);
CREATE TABLE pg_publication (
    oid OID, pubname TEXT, pubowner OID, puballtables BOOL, pubinsert BOOL, pubupdate BOOL, pubdelete BOOL,
    pubtruncate BOOL, pubviaroot BOOL);
CREATE TABLE pg_publication_namespace (oid OID, pnpubid OID, pnnspid OID);
CREATE TABLE pg_publication_rel (oid OID, prpubid OID, prrelid OID, prqual TEXT, prattrs INT2[]);
CREATE TABLE pg_range (rngtypid OID, rngsubtype OID, rngmultitypid OID, rngcollation OID, rngsubopc OID);
CREATE TABLE pg_rewrite (
    oid OID, rulename TEXT, ev_class OID, ev_type TEXT, ev_enabled TEXT, is_instead BOOL, ev_qual TEXT,
    ev_action TEXT);
CREATE TABLE pg_sequence (
    seqrelid OID, seqtypid OID, seqstart INT8, seqincrement INT8, seqmax INT8, seqmin INT8, seqcache INT8,
    seqcycle BOOL);
CREATE TABLE pg_shdescription (objoid OID, classoid OID, description TEXT);
CREATE TABLE pg_stat_user_tables (relid OID, schemaname TEXT, relname TEXT, n_live_tup INT8, n_dead_tup INT8);
CREATE TABLE pg_statistic_ext (
    oid OID, stxrelid OID, stxname TEXT, stxnamespace OID, stxowner OID, stxstattarget INT, stxkeys INT2[],
    stxkind TEXT[]);
CREATE TABLE pg_trigger (
    oid OID, tgrelid OID, tgparentid OID, tgname TEXT, tgfoid OID, tgtype INT2, tgenabled TEXT,
    tgisinternal BOOL, tgconstrrelid OID, tgconstrindid OID, tgconstraint OID, tgdeferrable BOOL,
    tginitdeferred BOOL, tgnargs INT2, tgattr INT2[], tgqual TEXT);
