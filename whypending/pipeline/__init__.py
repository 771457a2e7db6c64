"""Joins the stages: the batch, deadlines, the running service and upkeep."""
