"""Kubernetes objects into records. The shapes in this package are the allow-list: what they do not
declare, such as `env`, `args` and `command`, is skipped by the parser and never exists in Python.
"""

from whypending.ingest.decoding.dispatch import decode_object

__all__ = ["decode_object"]
