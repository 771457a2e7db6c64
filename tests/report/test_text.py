"""Names and messages from a cluster stay text in every form."""

import json
from html.parser import HTMLParser

import pytest

from tests.report.worked import HOUR, NO_GPU, november, pod, report_of, store_of, watched
from whypending.report import render, webhook
from whypending.report.forms import charts
from whypending.report.forms.blocks import Chart

NAME = "<b>a|b [x](http://example.com) @here <!channel> \x1b[2J\u202e 'q' $team ```"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    verdict = f"{NO_GPU} <script>alert(1)</script>\n# heading"
    records = watched(november(16), november(23), NAME)
    records += pod("<img src=x>```", NAME, 1, november(17), HOUR, "scheduled", verdict, NAME)
    return report_of(store_of(records), cluster=NAME, team=NAME)


def test_html(report):
    page = Page(render(report, "html"))
    assert not {"script", "img", "a"} & set(page.tags)
    assert "<b>a|b [x](http://example.com) @here <!channel> \\x1b[2J\\u202e" in page.text
    assert "<script>alert(1)</script>" in page.text


def test_markdown(report):
    markdown = render(report, "md")
    prose, commands, _ = markdown.split("\n````")
    assert "<img src=x>```" in commands
    assert r"\<b\>a\|b \[x\](http\://example.com)" in prose
    assert prose.count("<") == prose.count("\\<")
    assert not any(live in prose for live in ("@here", "\n# heading", "\x1b", "\u202e"))


def test_json_keeps_the_text_as_it_was(report):
    figures = json.loads(render(report, "json"))
    assert figures["cluster"] == figures["actions"][0]["teams"][0] == NAME


def test_the_webhooks_message_mentions_nobody_and_links_nowhere(report):
    text = webhook.message(report)["text"]
    assert "&lt;!channel&gt;" in text
    assert not any(live in text for live in ("<", "@here", "](", "://", "\x1b"))


def test_a_charts_labels():
    svg = charts.draw(Chart("", "bars", ["W1", "W2"], {"<i>$x^$</i>": [1, None]}), "one")
    assert "<i>$x^$</i>" in Page(svg).text
    assert "no" in Page(svg).text.split()
