"""What our own clients and the endpoint agree on, beyond PostgreSQL's protocol."""

# A start-up option, which the endpoint echoes as a parameter status. Each result then comes as DuckDB's own
# text, after a first row of type names, and nothing is answered in PostgreSQL's place.
NATIVE_OPTION = "whypending.native"

# A start-up option that names the run which the client expects. Any other run refuses the client.
INSTANCE_OPTION = "whypending.instance"

# This user's password is the request secret, and its queries are JSON: [name, arguments].
REQUEST_USER = "whypending_requests"
