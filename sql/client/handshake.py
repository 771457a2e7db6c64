"""What our own clients and the endpoint agree on, beyond PostgreSQL's protocol."""

# A start-up option, which the endpoint echoes as a parameter status. Each result then comes as DuckDB's own
# text, after a first row of type names, and nothing is answered in PostgreSQL's place.
NATIVE_OPTION = "whypending.native"

# A start-up option that names the run which the client expects. Any other run refuses the client.
# Only `<db>.endpoint` tells it, so it also marks the client as one of the writer's own commands.
INSTANCE_OPTION = "whypending.instance"

# This user's password is the request secret, and its queries are JSON: [name, arguments].
REQUEST_USER = "whypending_requests"

# libpq gives no SQLSTATE for a refused login, so a command knows this refusal by its words.
NO_OWN_SEAT = "Too many commands are reading through the writer"
