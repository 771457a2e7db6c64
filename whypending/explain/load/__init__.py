"""Reads findings, and what was around them, from the store."""
