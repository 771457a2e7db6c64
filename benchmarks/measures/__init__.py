"""One module for each measure. Its `measure(bench)` yields rows of the table.

A command's time is the wall time of its whole process, start-up included, and so is its baseline's. CPU is
user and system time over all threads. Memory is the peak resident size, and a command that passes 4 GB is
ended. The product is compiled to bytecode first, as pip leaves it, and has its default settings. A measure
fails, and prints no figure, if the work that it timed is not in the tables, in the answer or on the broker.

Release 1.0.0 is taken from git, and runs on the same interpreter and libraries. It takes turns with the
current code, and makes its own stores. In a clone that lacks its commit, those ratios are left out.
"""

# Those that need servers come last, so that no server is running beside the others.
NAMES = (
    *("batch", "old_waits", "pinned", "node_claims", "explain", "boot_logs"),
    *("importing", "history", "publishing", "reading", "asking", "dashboards"),
    *("analyze", "watcher_cpu", "watcher_memory", "fleet", "latency"),
)
