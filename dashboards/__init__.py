"""Grafana as code.

`building` makes the JSON in `generated`, which is what `pushing` and `provisioning` hand to Grafana.
"""
