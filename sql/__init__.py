"""The DuckDB store: migrations, views, examples and the read-only endpoint."""
