"""The fleet on one screen, or the state of one workload."""

from whypending.status.building import status
from whypending.status.figures import Status

__all__ = ["Status", "status"]
