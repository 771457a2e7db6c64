import java.sql.*;
import java.time.OffsetDateTime;
import java.util.*;
import org.postgresql.PGConnection;

/** Asks what DBeaver and Metabase ask of pgJDBC. Each line is a label, a tab and a URL-encoded value. */
public class JdbcClient {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = connect(arguments[0], "0")) {
            browse(connection.getMetaData());
            read("text", connection);
            var copied = new java.io.StringWriter();
            connection.unwrap(PGConnection.class).getCopyAPI().copyOut("COPY specimens (id) TO STDOUT", copied);
            print("copy", copied);
        }
        try (Connection connection = connect(arguments[0], "-1")) {
            read("binary", connection);
        }
    }

    static Connection connect(String url, String prepareThreshold) throws SQLException {
        var options = new Properties();
        options.putAll(Map.of("user", "whypending", "password", System.getenv("PGPASSWORD")));
        options.put("prepareThreshold", prepareThreshold);
        return DriverManager.getConnection(url, options);
    }

    static void browse(DatabaseMetaData about) throws SQLException {
        print("schemas", about.getSchemas(), "TABLE_SCHEM");
        print("catalogs", about.getCatalogs(), "TABLE_CAT");
        String[] kinds = {"TABLE", "VIEW"};
        print("views", about.getTables(null, "main", "%", kinds), "TABLE_NAME", "REMARKS");
        print("columns", about.getColumns(null, "main", "pod\\_waits", "%"), "COLUMN_NAME", "REMARKS");
        print("types", about.getColumns(null, "main", "specimens", "%"), "TYPE_NAME");
        print("keys", about.getPrimaryKeys(null, "main", "pod_waits"), "COLUMN_NAME");
        print("keys", about.getIndexInfo(null, "main", "pod_waits", false, true), "COLUMN_NAME");
        print("keys", about.getImportedKeys(null, "main", "pod_waits"), "FK_NAME");
        print("keys", about.getExportedKeys(null, "main", "pod_waits"), "FK_NAME");
        print("keys", about.getBestRowIdentifier(null, "main", "pod_waits", 0, true), "COLUMN_NAME");
        print("routines", about.getProcedures(null, "main", "%"), "PROCEDURE_NAME");
        print("routines", about.getFunctions(null, "main", "%"), "FUNCTION_NAME");
        print("privileges", about.getTablePrivileges(null, "main", "pod_waits"), "PRIVILEGE");
        print("known types", about.getTypeInfo(), "TYPE_NAME", "DATA_TYPE");
        print("keywords", about.getSQLKeywords());
    }

    static void read(String label, Connection connection) throws SQLException {
        connection.setReadOnly(true);
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
        connection.setAutoCommit(false);
        var query = connection.prepareStatement(
            "SELECT * FROM specimens WHERE id >= ? AND coalesce(seen_at, now()) > ? AND coalesce(day, '2030-01-01') > ?"
            + " AND coalesce(pod, '') != ? AND id = ANY(?) ORDER BY id");
        query.setFetchSize(1);
        query.setLong(1, 1);
        query.setTimestamp(2, Timestamp.valueOf("2001-01-01 00:00:00"));
        query.setDate(3, java.sql.Date.valueOf("1990-01-01"));
        query.setString(4, "none");
        query.setArray(5, connection.createArrayOf("int8", new Long[] {1L, 2L}));
        for (ResultSet rows = query.executeQuery(); rows.next(); ) {
            for (int at = 1; at <= rows.getMetaData().getColumnCount(); at++) {
                boolean isMoment = rows.getMetaData().getColumnType(at) == Types.TIMESTAMP;
                print(label, isMoment ? rows.getObject(at, OffsetDateTime.class) : rows.getObject(at));
            }
        }
        connection.commit();
    }

    static void print(String label, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            for (String column : columns) print(label, rows.getString(column));
        }
    }

    static void print(String label, Object value) {
        var utf8 = java.nio.charset.StandardCharsets.UTF_8;
        System.out.println(label + "\t" + java.net.URLEncoder.encode(String.valueOf(value), utf8));
    }
}
