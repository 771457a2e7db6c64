"""The report as one file that needs no network and no script."""

from importlib.resources import files

import jinja2
from markupsafe import Markup

from whypending.model.text import printable
from whypending.report import wording
from whypending.report.figures import Report
from whypending.report.forms import charts
from whypending.report.forms.blocks import Block
from whypending.report.forms.sections import sections
from whypending.report.forms.tiles import tiles


def render_html(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    page = environment.from_string(_resource("report.html.j2")).render(
        report=report,
        title=wording.title(report),
        subject=wording.capitalised(wording.subject(report)),
        dates=wording.dates(report),
        tiles=list(tiles(report)),
        sections=sections(report),
        style=Markup(_resource("report.css")),
        kind=_kind,
        draw=lambda chart, name: Markup(charts.draw(chart, name)),
    )
    return f"{page}\n"


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _kind(block: Block) -> str:
    return type(block).__name__


def _shown(value: object) -> object:
    """Escaping leaves the characters that reorder or hide the text around them."""
    return printable(value, keep_newlines=True) if type(value) is str else value
