"""Text from a cluster stays text, and what is printed can be read and pasted."""

import json
import shlex

import pytest
from msgspec.structs import replace

from tests.explain.support import analyse, case_finding, findings_in, read_case, renamed
from whypending.explain import render_json, render_text
from whypending.explain.advice import templates
from whypending.model.records import PodRecord

HOSTILE = "a'b; $(touch x) {node} \x1b[2J\u202e\x9b"


def test_a_name_is_one_shell_word_and_moves_no_cursor():
    records = renamed(read_case("gpu-no-toleration"), "default")
    (finding,) = findings_in(
        analyse([[replace(r, name=HOSTILE) if isinstance(r, PodRecord) else r for r in records]])
    )
    check = next(check for check in finding.checks if "get pod " in check)
    assert shlex.split(check)[5] == r"a'b; $(touch x) {node} \x1b[2J\u202e\x9b"
    for output in (render_text([finding], color=False), render_json([finding])):
        assert not {"\x1b", "\u202e", "\x9b"} & set(output)
    assert json.loads(render_json([finding]))[0]["name"] == HOSTILE


@pytest.mark.parametrize(
    ("template", "name"),
    [("kubectl get pod {name}", "--all"), ("grep '{name}'", "a b"), ("echo {name}", None)],
)
def test_a_command_that_cannot_be_made_safe_is_left_out(template, name):
    assert templates.command(template, {"name": name}) is None


def test_prose_is_wrapped_and_commands_and_yaml_are_not():
    finding = case_finding("aks-spot-three-taints")
    lines = render_text([finding], color=False, width=70).splitlines()
    verbatim = [*finding.checks, *finding.fix.splitlines()[1:]]
    assert max(map(len, verbatim)) > 70
    assert all(any(line[10:] == text for line in lines) for text in verbatim)
    assert all(len(line) <= 70 or line[10:] in verbatim for line in lines[2:])


def test_replicas_are_shown_once_with_a_count():
    finding = case_finding("gpu-no-toleration")
    replicas = [replace(finding, name=f"finetune-{number}") for number in range(40)]
    text = render_text([*replicas, replace(finding, fix="Something else.")], color=False)
    assert text.count("  Why  ") == 2
    assert "40 pods of Job finetune in ml" in text


def test_the_rest_of_a_large_incident_takes_a_line_each():
    finding = case_finding("gke-gpus-all-in-use")
    text = render_text([replace(finding, workload=f"job-{number}") for number in range(9)], color=False)
    assert text.count("  Why  ") == 3
    assert all(f"Job job-{number}" in text for number in range(9))


def test_repeats_are_folded_in_the_chain():
    finding = case_finding("eks-self-managed-never-joined")
    (trigger,) = [link for link in finding.evidence if link.reason == "TriggeredScaleUp"]
    assert trigger.count == 2
    assert "TriggeredScaleUp (x2 over 32m)" in render_text([finding], color=False)


def test_colour_is_only_there_when_asked_for():
    findings = [case_finding("gpu-no-toleration")]
    assert "\x1b[" in render_text(findings, color=True)
    assert "\x1b[" not in render_text(findings, color=False)
