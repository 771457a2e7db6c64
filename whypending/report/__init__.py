"""Reports and post-mortems: measured once from the public views, then written in any form."""

from whypending.report.building import build_report
from whypending.report.figures import Report
from whypending.report.forms import FORMATS, render
from whypending.report.periods import PeriodError
from whypending.report.post_mortems.building import build_post_mortem
from whypending.report.post_mortems.figures import PostMortem

__all__ = ["FORMATS", "PeriodError", "PostMortem", "Report", "build_post_mortem", "build_report", "render"]
