"""A report as Markdown, HTML or JSON. The first two show the same sections."""

import msgspec

from whypending.model.errors import ConfigError
from whypending.report.figures import Report
from whypending.report.forms.blocks import Page
from whypending.report.post_mortems.figures import PostMortem

FORMATS = ("md", "html", "json")


def render(report: Report | PostMortem, output_format: str) -> str:
    """Only HTML with charts loads the plotting library."""
    match output_format:
        case "json":
            return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"
        case "md":
            from whypending.report.forms.markdown import render_markdown

            return render_markdown(_page(report))
        case "html":
            from whypending.report.forms.html import render_html

            return render_html(_page(report))
    raise ConfigError(f"There is no report format {output_format!r}. Use {', '.join(FORMATS)}.")


def _page(report: Report | PostMortem) -> Page:
    from whypending.report.forms.page import page
    from whypending.report.post_mortems.page import page as post_mortem_page

    return page(report) if isinstance(report, Report) else post_mortem_page(report)
