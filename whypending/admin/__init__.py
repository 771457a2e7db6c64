"""Commands that fill, copy and check a store."""
