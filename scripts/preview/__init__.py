"""Draws the dashboards from a store with Grafana's own panel libraries. It is not a Grafana server.

Tables, numbers, time series, colours and units are Grafana's code. There are no variables, links or tooltips.
"""
