"""The few kinds of panel that the dashboards are made of."""

from collections.abc import Mapping
from typing import TypeVar, get_args

from grafana_foundation_sdk.builders import barchart, common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

from whypending.dashboards.building.fragments import tidy
from whypending.dashboards.documents import DATASOURCE_TYPE
from whypending.model.settings.clusters import Provider

Panel = stat.Panel | timeseries.Panel | barchart.Panel | table.Panel
_P = TypeVar("_P", stat.Panel, timeseries.Panel, barchart.Panel, table.Panel)

SOURCE = styles.DataSourceRef(type_val=DATASOURCE_TYPE, uid="${datasource}")

COUNT = "short"
SECONDS = "s"
SHARE = "percentunit"
GPU_HOURS = "suffix: GPU-h"
HOURS = "suffix: h"

_BUCKETS = 60
_PERCENTILE_BUCKETS = 14
# A name keeps its colour from panel to panel.
_NAMES_BY_COLOUR = {
    "green": ("gke", "p50", "startup", "succeeded", "in use"),
    "blue": ("aks", "queue", "in_progress", "workload", "free"),
    "orange": ("eks", "p95", "provisioning", "partial", "platform", "fragmented"),
    "red": ("p99", "scheduling", "failed", "broken"),
    "purple": ("coreweave", "provider", "full"),
    "yellow": ("other", "offline"),
    "#8e8e8e": ("unknown", "none"),
    "#c7c7c7": ("all others",),
    "transparent": ("before",),
}
_COLOURS = {name: colour for colour, names in _NAMES_BY_COLOUR.items() for name in names}
PROVIDERS: tuple[str, ...] = get_args(Provider)
PHASES = ("queue", "provisioning", "scheduling", "startup")
CLASSES = ("unknown", "all others")


class _Sql(Builder[Dataquery]):
    def __init__(self, sql: str, shape: str) -> None:
        self._query = {
            "refId": "A",
            "rawSql": tidy(sql),
            "format": shape,
            "rawQuery": True,
            "editorMode": "code",
        }

    def build(self) -> Dataquery:
        return UnknownDataquery(self._query)


def number(title: str, description: str, unit: str, sql: str, *, width: int = 4) -> stat.Panel:
    """`sql` gives one row of one number."""
    return (
        _described(stat.Panel(), title, description, unit, sql, "table", width, 4)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_mode(styles.BigValueColorMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .no_value("no data")
    )


def qualified(panel: stat.Panel) -> stat.Panel:
    """Shows the words of a text column, which comes before the number, with it."""
    each_row = common.ReduceDataOptions().values(True)
    return panel.reduce_options(each_row).text_mode(styles.BigValueTextMode.VALUE_AND_NAME)


def columns(
    title: str, description: str, unit: str, sql: str, *, names: tuple[str, ...] = (), width: int = 12
) -> timeseries.Panel:
    """Totals over time, stacked. `names` are the series that have a colour of their own."""
    return (
        _over_time(title, description, unit, sql, names, width)
        .draw_style(styles.GraphDrawStyle.BARS)
        .bar_alignment(styles.BarAlignment.AFTER)
        .fill_opacity(85)
        .line_width(0)
        .show_points(styles.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    )


def lines(
    title: str, description: str, unit: str, sql: str, *, names: tuple[str, ...] = (), width: int = 12
) -> timeseries.Panel:
    """Levels over time. A value between two gaps has no line, so points are always drawn."""
    return (
        _over_time(title, description, unit, sql, names, width)
        .show_points(styles.VisibilityMode.ALWAYS)
        .point_size(4)
    )


def for_percentiles(panel: timeseries.Panel) -> timeseries.Panel:
    """Waits run from no time at all to days, and the percentile of a handful of them is noise."""
    scale = common.ScaleDistributionConfig().type(styles.ScaleDistribution.SYMLOG).log(10).linear_threshold(1)
    return panel.scale_distribution(scale).max_data_points(_PERCENTILE_BUCKETS)


def bars(
    title: str,
    description: str,
    unit: str,
    sql: str,
    *,
    names: tuple[str, ...] = (),
    width: int = 12,
    height: int = 9,
) -> barchart.Panel:
    """`sql` gives a name and then one number for each part of its bar."""
    panel = (
        _described(barchart.Panel(), title, description, unit, sql, "table", width, height)
        .orientation(styles.VizOrientation.HORIZONTAL)
        .stacking(styles.StackingMode.NORMAL)
        .show_value(styles.VisibilityMode.NEVER if names else styles.VisibilityMode.AUTO)
        .legend(_legend().show_legend(bool(names)))
        .tooltip(_tooltip())
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
        .min(0)
    )
    return _coloured(panel, names)


def rows(
    title: str,
    description: str,
    sql: str,
    *,
    units: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
    prose: tuple[str, ...] = (),
    width: int = 24,
    height: int = 9,
) -> table.Panel:
    """`units` and `links` go by column. Columns of `prose` are wide and wrapped."""
    panel = _described(table.Panel(), title, description, "none", sql, "table", width, height)
    for column, unit in (units or {}).items():
        panel.override_by_name(column, [models.DynamicConfigValue("unit", unit)])
    for column, url in (links or {}).items():
        panel.override_by_name(column, [models.DynamicConfigValue("links", [{"title": "Open", "url": url}])])
    for column in prose:
        wrapped = {
            "custom.minWidth": 380,
            "custom.inspect": True,
            # Grafana 12.2 moved this option.
            "custom.wrapText": True,
            "custom.cellOptions": {"type": "auto", "wrapText": True},
        }
        panel.override_by_name(column, [models.DynamicConfigValue(*option) for option in wrapped.items()])
    return panel.min_width(90)


def _over_time(
    title: str, description: str, unit: str, sql: str, names: tuple[str, ...], width: int
) -> timeseries.Panel:
    panel = (
        _described(timeseries.Panel(), title, description, unit, sql, "time_series", width, 9)
        .max_data_points(_BUCKETS)
        .interval("5m")
        .span_nulls(False)
        .min(0)
        .legend(_legend())
        .tooltip(_tooltip())
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
    )
    return _coloured(panel, names)


def _described(
    panel: _P, title: str, description: str, unit: str, sql: str, shape: str, width: int, height: int
) -> _P:
    return (
        panel.title(title)
        .description(description)
        .unit(unit)
        .datasource(SOURCE)
        .with_target(_Sql(sql, shape))
        .span(width)
        .height(height)
    )


def _coloured(panel: _P, names: tuple[str, ...]) -> _P:
    for name in names:
        colour = {"mode": "fixed", "fixedColor": _COLOURS[name]}
        panel.override_by_name(name, [models.DynamicConfigValue("color", colour)])
    return panel


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI).sort(styles.SortOrder.DESCENDING)
