"""Charts as inline SVG, narrow enough to read on a phone and the same on every run."""

import io
import math
import re

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from whypending.report import wording
from whypending.report.forms.blocks import Chart

_INK, _MUTED, _RULE, _MISSED = "#1c2733", "#5b6876", "#e1e6eb", "#b3261e"
# Told apart by lightness as well as hue, for print and for colour-blind readers.
_PLAIN_COLOURS = ("#1f5a96", "#e69f00")
_TIME_TICKS = (1, 10, 60, 600, 3600, 21_600, 86_400, 604_800)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "whypending",
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": _INK,
    "axes.edgecolor": _MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1.2,
}
_ID = re.compile(r'(\bid="|url\(#|href="#)')


def draw(chart: Chart, name: str) -> str:
    """An `<svg>` element whose ids all begin with `name`, so that several can share a page."""
    with style.context(["default", _STYLE]):
        # In inches: room for three rows of legend under classes, owners and clouds, and else for one.
        legend = 0.7 if chart.colours else 0.32
        height = legend + 2.3
        figure = Figure(figsize=(4.5, height))
        axes = figure.add_axes((0.125, (legend + 0.25) / height, 0.87, 1.95 / height))
        if chart.kind == "bars":
            _bars(axes, chart)
        else:
            _lines(axes, chart)
        axes.set_xticks(range(len(chart.periods)), chart.periods)
        axes.set_xlim(-0.6, len(chart.periods) - 0.4)
        axes.get_xticklabels()[-1].set(color=_INK, fontweight="bold")
        axes.grid(axis="y", color=_RULE)
        figure.legend(loc="upper left", bbox_to_anchor=(0.01, legend / height), ncols=2)
        stream = io.StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(stream, format="svg", transparent=True, metadata=metadata)
    svg = stream.getvalue()
    # The library's own style rule is for `*`, which inline would reach the whole page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return _ID.sub(rf"\1{name}-", re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg))


def _coloured(chart: Chart) -> list[tuple[str, list[float | None], str]]:
    colours = chart.colours or dict(zip(chart.series, _PLAIN_COLOURS, strict=False))
    return [(label, values, colours[label]) for label, values in chart.series.items()]


def _bars(axes: Axes, chart: Chart) -> None:
    places, tops = range(len(chart.periods)), [0.0] * len(chart.periods)
    for label, values, colour in _coloured(chart):
        heights = [value or 0 for value in values]
        axes.bar(places, heights, 0.66, bottom=tops, label=_label(label), color=colour)
        tops = [top + height for top, height in zip(tops, heights, strict=True)]
    for place, top, first in zip(places, tops, next(iter(chart.series.values())), strict=True):
        text, size = ("no\ndata", 8) if first is None else (_compact(top), 9)
        axes.annotate(text, (place, top), (0, 3), textcoords="offset points", ha="center", size=size)
    axes.set_ylim(0, max(tops) * 1.12)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: _compact(value) if value > 1 else f"{value:g}")
    )


def _lines(axes: Axes, chart: Chart) -> None:
    # Times are drawn on a log scale, and are on record to the second.
    least = 1 if chart.kind == "durations" else 0
    drawn = []
    for label, values, colour in _coloured(chart):
        points = [math.nan if value is None else max(value, least) for value in values]
        axes.plot(points, label=label, color=colour, linewidth=2, marker="o", markersize=4.5, clip_on=False)
        drawn += [point for point in points if not math.isnan(point)]
    if chart.goal:
        axes.axhline(chart.goal[1], label=chart.goal[0], color=_MISSED, linewidth=1.1, linestyle=(0, (3, 2)))
        drawn.append(chart.goal[1])
    if chart.kind == "shares":
        axes.set_ylim(max(0, min(drawn) - (1 - min(drawn)) / 4), 1)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if min(drawn) <= 0.96 else None))
    else:
        top = next((tick for tick in _TIME_TICKS[1:] if tick >= max(drawn)), max(drawn))
        ticks = [tick for tick in _TIME_TICKS if tick <= top]
        axes.set_yscale("log")
        axes.set_ylim(0.7, top)
        axes.set_yticks(ticks, ["≤ 1 s", *map(wording.duration, ticks[1:])])
        axes.yaxis.set_minor_locator(NullLocator())


def _compact(value: float) -> str:
    return f"{value / 1000:,.{int(value < 1e5)}f}k" if value >= 10_000 else wording.number(value)


def _label(text: str) -> str:
    return text.strip() if len(text) <= 26 else f"{text[:25].strip()}\N{HORIZONTAL ELLIPSIS}"
