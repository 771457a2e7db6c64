"""Saves a picture of each dashboard in both themes."""

import shutil
import sys
from pathlib import Path

import click

from scripts.preview import drawing, frames
from whypending import api


@click.command()
@click.option("--db", default="out/demo.duckdb", show_default=True, type=click.Path(exists=True))
@click.option("--out", default="out/preview", show_default=True, type=click.Path(path_type=Path))
@click.option("--name", help="For Pod or workload.  [default: one that has an open finding]")
@click.option("--width", default=drawing.LAPTOP, show_default=True, help="In pixels.")
def main(db: str, out: Path, name: str | None, width: int) -> None:
    """Save a picture of each dashboard in both themes. The exit status is 1 if something does not fit."""
    if not (chromium := shutil.which("chromium")):
        raise click.ClickException("The preview needs chromium on the PATH.")
    faults = []
    with api.open_store(api.Settings(db=db)) as reader, drawing.preview(chromium) as preview:
        for uid, dashboard in frames.pages(reader, name):
            for theme in ("dark", "light"):
                faults += preview.draw(dashboard, theme, width)
                preview.page.screenshot(path=(picture := out / f"{uid}-{theme}.png"))
                click.echo(picture)
    sys.exit("\n".join(dict.fromkeys(faults)) or None)


main()
