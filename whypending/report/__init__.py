"""The weekly reliability report: measured once from the public views, then written in any form."""

from whypending.report.building import build_report
from whypending.report.figures import Report
from whypending.report.forms import FORMATS, render
from whypending.report.weeks import WeekError

__all__ = ["FORMATS", "Report", "WeekError", "build_report", "render"]
