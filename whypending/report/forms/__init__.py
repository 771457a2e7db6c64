"""A report as Markdown, HTML or JSON. The first two show the same sections."""

import msgspec

from whypending.model.errors import ConfigError
from whypending.report.figures import Report

FORMATS = ("md", "html", "json")


def render(report: Report, output_format: str) -> str:
    """Only HTML loads the plotting library."""
    match output_format:
        case "json":
            return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"
        case "md":
            from whypending.report.forms.markdown import render_markdown

            return render_markdown(report)
        case "html":
            from whypending.report.forms.html import render_html

            return render_html(report)
    raise ConfigError(f"There is no report format {output_format!r}. Use {', '.join(FORMATS)}.")
