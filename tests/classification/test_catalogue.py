import re
import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest

from whypending.analytics.classify.patterns import compile_patterns, keyword_of
from whypending.model.catalogue import PLACEHOLDERS, Pattern, load_catalogue, signals
from whypending.model.catalogue.entries import OWNERS
from whypending.model.providers import PROVIDERS

CLASSES = load_catalogue().classes
READ_ONLY = re.compile(r"kubectl (get|describe|logs) |(aws|az|gcloud) ([a-z0-9-]+ )+(get|list|describe)")


@pytest.mark.parametrize("entry", CLASSES.values(), ids=CLASSES)
def test_entry_is_complete_and_its_checks_only_read(entry):
    values = dict.fromkeys(PLACEHOLDERS, "x")
    assert entry.owner in OWNERS
    assert entry.summary.format(**values).endswith(".")
    assert entry.fix.format(**values).endswith(".")
    assert "{" not in entry.advice
    assert entry.checks
    assert set(entry.provider_checks) <= set(PROVIDERS)
    for check in {check for provider in PROVIDERS for check in entry.checks_for(provider)}:
        words = shlex.split(check.format(**values))
        assert READ_ONLY.match(check)
        assert "secret" not in words[2] or words[-2:] == ["-o", "name"]


def test_every_pattern_has_a_keyword_and_compiles():
    table = compile_patterns(load_catalogue()).table
    assert table.filter(pl.col("keyword").str.len_chars() < 2).is_empty()
    assert table.filter(pl.col("keyword") != pl.col("keyword").str.to_lowercase()).is_empty()
    expressions = pl.concat([table["regex"], table["unless"]]).drop_nulls().unique().to_frame("regex")
    assert not expressions.select(pl.lit("").str.contains(pl.col("regex"))).to_series().any()


@pytest.mark.parametrize(
    ("expression", "keyword"),
    [
        ("plain words", "plain words"),
        ("colou?r of", "colo"),
        ("a (much longer choice|b) end", " end"),
        (r"taint \{[^}]*\}", "taint {"),
        (r"\d+ nodes{0,1}", " node"),
        ("this|that", ""),
    ],
)
def test_keyword_is_text_that_every_match_holds(expression, keyword):
    assert keyword_of(Pattern(message=expression)) == keyword


def test_logged_classes_exist():
    assert set(CLASSES) >= signals.LOGGED_CLASSES


def test_class_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "generate_class_docs.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), (
        "run scripts/generate_class_docs.py"
    )
