"""Writes the generated dashboards."""

from pathlib import Path

from whypending.dashboards.building import build

for name, text in build().items():
    (Path(__file__).parents[1] / "generated" / name).write_text(text, "utf-8")
