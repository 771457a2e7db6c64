"""One module for each measure. Its `measure(bench)` yields rows of the table."""

# Those that need servers come last, so that no server is running beside the others.
NAMES = (
    *("batch", "old_waits", "pinned", "node_claims", "explain", "boot_logs"),
    *("importing", "history", "publishing", "reading", "asking", "dashboards"),
    *("analyze", "watcher_cpu", "watcher_memory", "fleet", "latency"),
)
