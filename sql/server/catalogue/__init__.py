"""PostgreSQL's `pg_catalog` over the store, and the translation that leads a client's statement to it."""

from whypending.sql.server.catalogue.translating import PostgresDialect

__all__ = ["PostgresDialect"]
