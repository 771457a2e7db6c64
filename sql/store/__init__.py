"""The DuckDB file: opening, migrating and writing it."""
