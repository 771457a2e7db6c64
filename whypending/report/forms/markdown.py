"""The report for a wiki or a ticket. Tables stand in for the charts."""

import re
from collections.abc import Iterable, Iterator

from whypending.model.text import escape_markdown, printable
from whypending.report.forms.blocks import Block, Cell, Charts, Page, Points, Story, Table


def render_markdown(page: Page) -> str:
    parts = [
        f"# {_text(page.title)}",
        _text(page.dateline or page.period),
        *(f"> {_text(caveat)}" for caveat in page.caveats),
        _text(" ".join(page.summary)),
    ]
    for section in (*page.brief, *page.sections):
        parts.append(f"## {section.heading}")
        parts += [part for block in section.blocks for part in _block(block)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _text(text: str) -> str:
    # In a ticket, a bare @name would notify someone.
    return re.sub(r"@(?=\w)", "@&#8288;", escape_markdown(text))


def _block(block: Block) -> Iterable[str]:
    match block:
        case Table():
            return _table(block)
        case Charts():
            return _table(block.table)
        case Story():
            return _story(block)
        case Points():
            return ["\n".join(f"1. {_point(*each)}" for each in block.points)]
        case dict():
            return ["\n".join(f"- **{_text(term)}.** {_text(meaning)}" for term, meaning in block.items())]
    return [_text(block)]


def _point(heading: str, text: str, note: str, figure: Cell) -> str:
    return f"**{_text(heading)}.** {_text(text)} At stake: {_cell(figure)}. {_text(note)}."


def _table(table: Table) -> Iterator[str]:
    if table.caption:
        yield f"### {_text(table.caption)}"
    rules = ["---", *("---" if column in table.prose else "--:" for column in table.columns[1:])]
    lines = [[_text(column) for column in table.columns], rules, *([*map(_cell, row)] for row in table.rows)]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield _text(table.note)


def _cell(cell: Cell) -> str:
    text = f"**{_text(cell.text)}**" if cell.tone in ("total", "missed") else _text(cell.text)
    if cell.note.endswith("."):
        # A whole sentence may have brackets of its own.
        return f"{text} *{_text(cell.note)}*"
    return f"{text} ({_text(cell.note)})" if cell.note else text


def _story(story: Story) -> Iterator[str]:
    yield f"### {_text(': '.join(filter(None, [story.heading, story.place])))}"
    facts = [*story.facts, ("Owner", story.owner)]
    yield " \N{MIDDLE DOT} ".join(f"**{name}:** {_text(value)}" for name, value in facts)
    yield _text(story.summary)
    yield f"**Fix:** {_text(story.fix)}"
    if story.yaml:
        yield _fenced(story.yaml, "yaml")
    yield f"{_text(story.chain_title)}:"
    yield "\n".join(f"1. {at}, {_text(': '.join(filter(None, link)))}" for at, *link in story.chain)
    yield _fenced("\n".join(story.commands), "sh")


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{printable(code, keep_newlines=True)}\n{fence}"
