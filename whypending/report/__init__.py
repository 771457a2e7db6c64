"""The weekly report and post-mortems: measured once from the public views, then written in any form."""

from whypending.report.building import build_report
from whypending.report.figures import Report
from whypending.report.forms import FORMATS, render
from whypending.report.post_mortems.building import build_post_mortem
from whypending.report.post_mortems.figures import PostMortem
from whypending.report.weeks import WeekError

__all__ = ["FORMATS", "PostMortem", "Report", "WeekError", "build_post_mortem", "build_report", "render"]
