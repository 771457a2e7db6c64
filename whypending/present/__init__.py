"""The current state of each cluster, and how long work usually waits there.

Shared by `status` and `check`.
"""
