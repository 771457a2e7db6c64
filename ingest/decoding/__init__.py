"""Decodes Kubernetes objects into records.

The `Shape` structs here are an allow-list. The parser skips any field that they do not declare, such as
`env`, `args` and `command`, so those never become Python values.
"""

from whypending.ingest.decoding.dispatch import decode_object

__all__ = ["decode_object"]
