"""Joins subjects to each other: trigger to machine to node to pod, pod to owner, job to queue."""
