"""The DuckDB file: opening, migrating, writing and merging it."""
