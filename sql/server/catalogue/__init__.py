"""Emulates PostgreSQL's `pg_catalog` for the store, and rewrites clients' statements to use it."""

from whypending.sql.server.catalogue.translating import PostgresDialect

__all__ = ["PostgresDialect"]
