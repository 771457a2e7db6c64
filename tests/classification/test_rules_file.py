from pathlib import Path

import pytest

from tests.classification.helpers import classify_one
from whypending.model.catalogue import load_catalogue
from whypending.model.errors import ConfigError

DOCUMENTED = (
    (Path(__file__).parents[2] / "docs" / "rules.md").read_text("utf-8").split("```")[1].removeprefix("toml")
)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "rules.toml"
        path.write_bytes(text.encode(encoding))
        return load_catalogue(str(path))

    return load


def stockout(pattern):
    return f"[classes.cloud_stockout]\npatterns = [{{ {pattern} }}]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_documented_example_works_however_it_was_saved(load, encoding):
    catalogue = load(DOCUMENTED.replace("\n", "\r\n").replace("free ", "free\u00a0"), encoding)
    assert classify_one("", "Rack 7 has no free sleds", catalogue)["classes"] == ["cloud_stockout"]
    assert classify_one("Error", "License checkout failed", catalogue)["classes"] == ["licence_unavailable"]
    assert classify_one("Error", "License checkout failed, retrying", catalogue)["classes"] == []
    assert classify_one("SomeError", "License checkout failed", catalogue)["classes"] == []
    assert classify_one("", "GCE out of resources", catalogue)["classes"] == ["cloud_stockout"]
    assert "licence_unavailable" not in load_catalogue().classes


@pytest.mark.parametrize(
    ("reason", "message", "classes"),
    [
        ("OOMKilled", "sleds", ["cloud_stockout"]),
        ("Pulled", "sleds", ["cloud_stockout"]),
        ("FailedScheduling", "no sleds", ["cloud_stockout"]),
        ("FailedScheduling", "1 Insufficient cpu, 2 out of sleds", ["cloud_stockout", "insufficient_cpu"]),
    ],
)
def test_users_pattern_comes_first(load, reason, message, classes):
    answer = classify_one(reason, message, load(stockout("message = 'sleds'")))
    assert (answer["classes"], answer["lead"]) == (classes, classes[0])


def test_advice_of_a_built_in_class_can_be_replaced(load):
    entry = load('[classes.cuda_oom]\nfix = "See the runbook for {name}."').classes["cuda_oom"]
    assert entry.fix == "See the runbook for {name}."
    assert entry.patterns == load_catalogue().classes["cuda_oom"].patterns


def test_new_class_gets_usable_defaults(load):
    text = '[classes.x]\ncategory="node"\nowner="none"\ndescription="Odd {thing}"\npatterns=[{reason="Odd"}]'
    entry = load(text).classes["x"]
    assert entry.summary.format() == "Odd {thing}."
    assert entry.fix == entry.advice


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[classes", "not valid TOML"),
        ("[rules.x]", "unexpected 'rules'"),
        ("[classes]\nx = 1", "Expected `object`"),
        ("[classes.cloud_stockuot]\npatterns = [{message = 'a'}]", "did you mean 'cloud_stockout'"),
        ("[classes.Bad-Id]", "lower-case letters"),
        ("[classes.cuda_oom]\nowner = 'me'", "owner"),
        ("[classes.cuda_oom]\ncategory = 'node'", "keeps its category"),
        ("[classes.cuda_oom]\npattern = 'a'", "unknown field `pattern`"),
        ("[classes.cuda_oom]\nfix = 'see {pod}'", "unknown placeholder"),
        ("[classes.cuda_oom]\nchecks = ['a {']", "unmatched brace"),
        (stockout("unless = 'a'"), "needs a message"),
        (stockout("message = 'a('"), "not a regular expression"),
        (stockout("message = 'a(?!b)'"), "look-around"),
        (stockout(r"message = '(a)\1'"), "back-reference"),
        (stockout("message = 'a|'"), "matches even an empty message"),
        (stockout("message = 'taint {gpu'"), "literal brace"),
        ("#" * 2**21, "limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_mistake_is_named_in_one_line(load, text, problem):
    with pytest.raises(ConfigError, match=problem) as raised:
        classify_one("", "a", load(text))
    assert "\n" not in str(raised.value)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: No such file"):
        load_catalogue(str(tmp_path / "absent.toml"))
