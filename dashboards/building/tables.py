"""Tables.

Grafana does not size columns by their content, so each column declares what kind of value it holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from grafana_foundation_sdk.builders import table

from whypending.dashboards.building import panels
from whypending.dashboards.building.panels import Unit

# Links use a cell's text, so they read the cluster from this hidden column.
FULL_CLUSTER = "full_cluster"
# A cluster is often named after its context, which on EKS and GKE ends in the name that people use.
_SHORT_CLUSTERS = f"""
    SELECT cluster AS {FULL_CLUSTER}, if(count(*) OVER (PARTITION BY short) = 1, short, cluster) AS short
    FROM (SELECT cluster, regexp_replace(cluster, '^arn:[^/]*/|^gke_[^_]+_[^_]+_', '') AS short FROM clusters)
"""
_PIXELS_PER_LETTER, _PADDING = 7.8, 20


@dataclass(frozen=True, kw_only=True)
class Cell:
    pixels: int
    # Whether the column expands into the width that the other columns leave.
    grows: bool = False
    wraps: bool = False
    unit: Unit | None = None
    # By the cell's text.
    colours: Mapping[str, str] = field(default_factory=dict)
    link: str | None = None

    def to(self, link: str) -> "Cell":
        return replace(self, link=link)


NAME = Cell(pixels=110, grows=True, wraps=True)
PROSE = Cell(pixels=220, grows=True, wraps=True)
CLUSTER = Cell(pixels=145, wraps=True)
CHIP = Cell(pixels=120)
CLASS = Cell(pixels=205)
WORD = Cell(pixels=95)
COUNT = Cell(pixels=62, unit=panels.COUNT)
AMOUNT = Cell(pixels=80, unit=panels.AMOUNT)
DURATION = Cell(pixels=92, unit=panels.SECONDS)
SHARE = Cell(pixels=70, unit=panels.SHARE)
TIME = Cell(pixels=112, unit=Unit("time:MMM D, HH:mm"))
EXACT_TIME = Cell(pixels=134, unit=Unit("time:MMM D, HH:mm:ss"))
# A hidden column, which only supplies a value to a link.
HIDDEN = Cell(pixels=0)


def rows(
    title: str,
    description: str,
    sql: str,
    cells: Mapping[str, Cell],
    *,
    empty: str = "None on record",
    even: bool = False,
    width: int = 24,
    height: int = 8,
) -> table.Panel:
    """`cells` has every column of `sql`, and `empty` stands in for a table with no rows.

    In an `even` table the figures share the spare room, so that they stay near the name of their row.
    """
    if "cluster" in cells:
        sql = f"""
            SELECT * EXCLUDE (place, short) REPLACE (short AS cluster)
            FROM (SELECT *, row_number() OVER () AS place FROM (
                {sql}
            )) LEFT JOIN ({_SHORT_CLUSTERS}) ON cluster = {FULL_CLUSTER} ORDER BY place
        """
        cells = {**cells, FULL_CLUSTER: HIDDEN}
    panel = panels.described(table.Panel(), title, description, panels.Sql(sql), width, height).no_value(
        empty
    )
    for name, cell in cells.items():
        panels.override(panel, name, _options(name, cell, even))
    return panel


def _options(name: str, cell: Cell, even: bool) -> dict[str, object]:
    """Grafana 12.2 moved the options that hide and wrap, so both forms are set."""
    if cell is HIDDEN:
        return {"custom.hideFrom.viz": True, "custom.hidden": True}
    pixels = max(cell.pixels, round(len(name) * _PIXELS_PER_LETTER) + _PADDING)
    # The panel's own text for no value is meant for an empty table, and not for an empty cell.
    options: dict[str, object] = {"custom.minWidth": pixels, "noValue": "-"}
    if cell.wraps:
        options |= {"custom.wrapText": True, "custom.cellOptions": {"type": "auto", "wrapText": True}}
        options["custom.inspect"] = True
    if not (cell.grows or (even and pixels <= NAME.pixels)):
        options["custom.width"] = pixels
    # Text gets no unit, since with one Grafana would show team `0042` as 42.
    if cell.unit:
        options["unit"] = cell.unit.name
        if cell.unit.decimals is not None:
            options["decimals"] = cell.unit.decimals
    if cell.colours:
        by_text = {text: {"color": colour} for text, colour in cell.colours.items()}
        options["mappings"] = [{"type": "value", "options": by_text}]
        options["color"] = {"mode": "fixed", "fixedColor": "text"}
        options["custom.cellOptions"] = {"type": "color-text"}
    if cell.link:
        options["links"] = [{"title": "Open", "url": cell.link}]
    return options
