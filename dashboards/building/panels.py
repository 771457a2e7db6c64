"""Numbers and charts, and what every kind of panel has. Tables are in `tables.py`."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import barchart, common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

from whypending.dashboards.building.fragments import tidy
from whypending.dashboards.building.series import OTHERS
from whypending.dashboards.documents import DATASOURCE_TYPE
from whypending.model import colours
from whypending.model.catalogue import load_catalogue

Stat = stat.Panel
Panel = stat.Panel | timeseries.Panel | barchart.Panel | table.Panel
_P = TypeVar("_P", stat.Panel, timeseries.Panel, barchart.Panel, table.Panel)
# Colours by series name. A name between slashes is a regular expression, and later entries win.
Colours = Mapping[str, str]

SOURCE = styles.DataSourceRef(type_val=DATASOURCE_TYPE, uid="${datasource}")


class Unit(NamedTuple):
    name: str
    decimals: int | None = None


COUNT = Unit("locale", 0)
AMOUNT = Unit("locale")
SECONDS = Unit("s")
SHARE = Unit("percentunit", 1)

PHASES = {"queue": "#3b8fd9", "provisioning": "#e69f00", "scheduling": "#c566a0", "startup": "#009e73"}
CLASSES = {
    **{f"/^(.{{{len(colours.SPARE)}}})*.{{{rest}}}$/": own for rest, own in enumerate(colours.SPARE)},
    **{name: colours.of_class(name) for name in load_catalogue().classes},
    OTHERS: colours.NEUTRAL,
    "no cause on record": "#5f6b76",
}

BUCKETS = 48
# Few, wide buckets, because a percentile of only a handful of waits is noise.
_BUCKETS_OF_LINES = 14


class Sql(Builder[Dataquery]):
    def __init__(self, sql: str, shape: str = "table") -> None:
        self._query = {
            "refId": "A",
            "rawSql": tidy(sql),
            "format": shape,
            "rawQuery": True,
            "editorMode": "code",
        }

    def build(self) -> Dataquery:
        return UnknownDataquery(self._query)


def number(
    title: str, description: str, unit: Unit, sql: str, *, width: int = 4, height: int = 3
) -> stat.Panel:
    """`sql` gives one row of one number."""
    return (
        _measured(described(stat.Panel(), title, description, Sql(sql), width, height), unit)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_mode(styles.BigValueColorMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .text(common.VizTextDisplayOptions().title_size(13).value_size(32))
        .justify_mode(styles.BigValueJustifyMode.CENTER)
        .wide_layout(False)
        .no_value("no data")
    )


def qualified(panel: stat.Panel) -> stat.Panel:
    """Shows the query's text column as a caption above the number. The text column must come first."""
    each_row = common.ReduceDataOptions().values(True)
    return panel.reduce_options(each_row).text_mode(styles.BigValueTextMode.VALUE_AND_NAME)


def warning(panel: stat.Panel, colour: str, above: float = 0) -> stat.Panel:
    steps = [models.Threshold(None, "text"), models.Threshold(above + 1e-9, colour)]
    thresholds = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)
    by_threshold = dashboard.FieldColor().mode(models.FieldColorModeId.THRESHOLDS)
    return panel.thresholds(thresholds).color_scheme(by_threshold).color_mode(styles.BigValueColorMode.VALUE)


def columns(
    title: str, description: str, unit: Unit, sql: str, own: Colours, *, width: int = 12
) -> timeseries.Panel:
    """Totals over time, stacked."""
    return (
        _over_time(title, description, unit, sql, own, width)
        .max_data_points(BUCKETS)
        .min(0)
        .draw_style(styles.GraphDrawStyle.BARS)
        .bar_alignment(styles.BarAlignment.AFTER)
        .bar_width_factor(0.85)
        .fill_opacity(100)
        .line_width(0)
        .show_points(styles.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    )


def lines(
    title: str, description: str, unit: Unit, sql: str, own: Colours, *, width: int = 12
) -> timeseries.Panel:
    """Levels over time. A value between two gaps has no line, so points are always drawn."""
    return (
        _over_time(title, description, unit, sql, own, width)
        .max_data_points(_BUCKETS_OF_LINES)
        .line_width(2)
        .show_points(styles.VisibilityMode.ALWAYS)
        .point_size(5)
    )


def logarithmic(panel: timeseries.Panel) -> timeseries.Panel:
    return panel.scale_distribution(
        common.ScaleDistributionConfig().type(styles.ScaleDistribution.LOG).log(10)
    )


def bars(
    title: str, description: str, unit: Unit, sql: str, own: Colours, *, width: int = 12, height: int = 9
) -> barchart.Panel:
    """`sql` gives a name and then one number for each part of its bar."""
    panel = (
        _measured(described(barchart.Panel(), title, description, Sql(sql), width, height), unit)
        .orientation(styles.VizOrientation.HORIZONTAL)
        .stacking(styles.StackingMode.NORMAL)
        .show_value(styles.VisibilityMode.NEVER)
        .fill_opacity(100)
        .line_width(0)
        .legend(_legend())
        .tooltip(_tooltip())
        .min(0)
    )
    return _coloured(panel, own)


def with_spacer(panel: barchart.Panel, column: str) -> barchart.Panel:
    """Makes this part of each bar invisible, so that it only shifts the other parts along."""
    hidden = {"legend": True, "tooltip": True, "viz": False}
    return override(
        panel, column, {"custom.fillOpacity": 0, "custom.lineWidth": 0, "custom.hideFrom": hidden}
    )


def described(panel: _P, title: str, description: str, sql: Sql, width: int, height: int) -> _P:
    return (
        panel.title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(sql)
        .span(width)
        .height(height)
    )


def override(panel: _P, name: str, options: Mapping[str, object]) -> _P:
    values = [models.DynamicConfigValue(*option) for option in options.items()]
    return (panel.override_by_regexp if name.startswith("/") else panel.override_by_name)(name, values)


def _over_time(
    title: str, description: str, unit: Unit, sql: str, own: Colours, width: int
) -> timeseries.Panel:
    panel = (
        _measured(described(timeseries.Panel(), title, description, Sql(sql, "time_series"), width, 9), unit)
        .interval("5m")
        .span_nulls(False)
        .legend(_legend())
        .tooltip(_tooltip())
    )
    return _coloured(panel, own)


def _measured(panel: _P, unit: Unit) -> _P:
    panel.unit(unit.name)
    return panel if unit.decimals is None else panel.decimals(unit.decimals)


def _coloured(panel: _P, own: Colours) -> _P:
    # Other series take the palette in order. Hashing their names would give two of them one colour.
    panel.color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
    for name, colour in own.items():
        override(panel, name, {"color": {"mode": "fixed", "fixedColor": colour}})
    return panel


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI).sort(styles.SortOrder.DESCENDING)
