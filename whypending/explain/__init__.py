"""Turns the engine's conclusions into findings that a person can act on."""

from whypending.explain.explaining import explain
from whypending.explain.findings import Change, Evidence, Finding, Query
from whypending.explain.render.encoding import render_json
from whypending.explain.render.text import render_text

__all__ = ["Change", "Evidence", "Finding", "Query", "explain", "render_json", "render_text"]
