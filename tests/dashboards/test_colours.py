"""A class has one colour, of its own, in every dashboard and in the report."""

import math
import re
from itertools import combinations

import pytest
from matplotlib.colors import to_rgb

from whypending.dashboards.documents import load_dashboards
from whypending.model import colours
from whypending.model.catalogue import load_catalogue

CLASSES = load_catalogue().classes
PALETTE = [*(each.colour for each in CLASSES.values()), *colours.SPARE]


def lab(colour):
    """CIELAB, in which about 2 is the least difference that can be seen."""
    r, g, b = (
        each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in to_rgb(colour)
    )
    rows = ((0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728))
    x, y, z = (math.cbrt(red * r + green * g + blue * b) for red, green, blue in rows)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def colour_in(panel, series):
    found = None
    for each in panel["fieldConfig"]["overrides"]:
        name = each["matcher"]["options"]
        if re.search(name.strip("/"), series) if each["matcher"]["id"] == "byRegexp" else name == series:
            found = each["properties"][0]["value"]["fixedColor"]
    return found


def test_any_two_classes_can_be_told_apart_in_both_themes():
    assert [pair for pair in combinations(PALETTE, 2) if math.dist(*map(lab, pair)) < 15] == []
    assert [each for each in PALETTE if not 38 < lab(each)[0] < 78] == []


@pytest.mark.parametrize("dashboard", load_dashboards()[:-1], ids=lambda it: it["uid"])
def test_charts_by_class_use_the_reports_colours_for_users_classes_too(dashboard):
    charts = [
        each
        for each in dashboard["panels"]
        if each["type"] == "timeseries" and each["title"].endswith(("by class", "by cause"))
    ]
    assert charts or "time-to-schedule" in dashboard["uid"]
    for name in (*CLASSES, "x", "license_server_down", "scratch_is_full_"):
        assert {colour_in(each, name) for each in charts} <= {colours.of_class(name)}
