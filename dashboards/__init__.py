"""Grafana as code: dashboards, alert rules, provisioning and push."""
