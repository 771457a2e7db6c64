"""Several stores as one fleet: shards export or publish their tables, and one store merges them.

Clusters are independent of each other, so the union of the shards' tables is an ordinary store.
"""
