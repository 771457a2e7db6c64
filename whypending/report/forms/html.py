"""The report as one file that needs no network and no script."""

from importlib.resources import files

import jinja2
from markupsafe import Markup

from whypending.model.text import printable
from whypending.report.forms.blocks import Block, Chart, Page


def render_html(page: Page) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    text = environment.from_string(_resource("report.html.j2")).render(
        page=page,
        style=Markup(_resource("report.css")),
        kind=_kind,
        draw=_draw,
    )
    return f"{text}\n"


def _draw(chart: Chart, name: str) -> Markup:
    from whypending.report.forms import charts

    return Markup(charts.draw(chart, name))


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _kind(block: Block) -> str:
    return type(block).__name__


def _shown(value: object) -> object:
    """Escaping leaves the characters that reorder or hide the text around them."""
    return printable(value, keep_newlines=True) if type(value) is str else value
