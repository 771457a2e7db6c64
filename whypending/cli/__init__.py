"""The command line. Each module in `commands` is one command, found by its name."""

from whypending.cli.running import main

__all__ = ["main"]
