"""The PostgreSQL types that the endpoint sends, accepts or names in its catalogue."""

from typing import NamedTuple


class PgType(NamedTuple):
    """A row of `pg_type`. A size of -1 varies. ADBC tells types apart by the name in `receive`."""

    name: str
    sql_name: str
    oid: int
    array_oid: int
    size: int
    category: str
    receive: str


TYPES = [
    PgType("bool", "boolean", 16, 1000, 1, "B", "boolrecv"),
    PgType("bytea", "bytea", 17, 1001, -1, "U", "bytearecv"),
    PgType("name", "name", 19, 1003, 64, "S", "namerecv"),
    PgType("int8", "bigint", 20, 1016, 8, "N", "int8recv"),
    PgType("int2", "smallint", 21, 1005, 2, "N", "int2recv"),
    PgType("int4", "integer", 23, 1007, 4, "N", "int4recv"),
    PgType("text", "text", 25, 1009, -1, "S", "textrecv"),
    PgType("oid", "oid", 26, 1028, 4, "N", "oidrecv"),
    PgType("json", "json", 114, 199, -1, "U", "json_recv"),
    PgType("float4", "real", 700, 1021, 4, "N", "float4recv"),
    PgType("float8", "double precision", 701, 1022, 8, "N", "float8recv"),
    PgType("bpchar", "character", 1042, 1014, -1, "S", "bpcharrecv"),
    PgType("varchar", "character varying", 1043, 1015, -1, "S", "varcharrecv"),
    PgType("date", "date", 1082, 1182, 4, "D", "date_recv"),
    PgType("time", "time without time zone", 1083, 1183, 8, "D", "time_recv"),
    PgType("timestamp", "timestamp without time zone", 1114, 1115, 8, "D", "timestamp_recv"),
    PgType("timestamptz", "timestamp with time zone", 1184, 1185, 8, "D", "timestamptz_recv"),
    PgType("interval", "interval", 1186, 1187, 16, "T", "interval_recv"),
    PgType("numeric", "numeric", 1700, 1231, -1, "N", "numeric_recv"),
    PgType("uuid", "uuid", 2950, 2951, 16, "U", "uuid_recv"),
    PgType("jsonb", "jsonb", 3802, 3807, -1, "U", "jsonb_recv"),
]
BY_NAME = {kind.name: kind for kind in TYPES}
ELEMENT_OIDS = {kind.array_oid: kind.oid for kind in TYPES}
