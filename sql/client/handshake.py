"""What our own clients and the endpoint agree on, beyond PostgreSQL's protocol."""

# A start-up option that our own clients send, and that the endpoint echoes as a parameter status. Results
# then come in DuckDB's text form, after a first row of type names, and PostgreSQL is not emulated.
NATIVE_OPTION = "whypending.native"

# A start-up option with the id of the writer process that the client expects. Any other process refuses the
# client. The id is only in `<db>.endpoint`, so it also proves that the client is a local whypending command.
INSTANCE_OPTION = "whypending.instance"

# This user's password is the request secret, and its queries are JSON: [name, arguments].
REQUEST_USER = "whypending_requests"

# libpq gives no SQLSTATE for a refused login, so commands recognise this refusal by its text.
NO_OWN_SEAT = "Too many commands are reading through the writer"
