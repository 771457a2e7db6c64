from pathlib import Path

import polars as pl
import pytest

from tests.classification.helpers import classify_all, classify_one
from whypending.analytics.classify import classify
from whypending.model.catalogue import load_catalogue


def read_cases():
    cases, classes = {}, None
    for line in Path(__file__).with_name("messages.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            classes = [] if line == "[healthy]" else [line.strip("[]")]
        elif not line.startswith("#"):
            reason, message = line.split("|", 1)
            cases[reason.strip(), message.strip()] = classes
    return cases


CASES = read_cases()


@pytest.fixture(scope="module")
def answers():
    return classify_all(CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case)[:70])
def test_message_gets_exactly_its_class(answers, case):
    assert answers[case]["classes"] == CASES[case]


def test_every_class_with_patterns_has_a_message():
    with_patterns = {entry.id for entry in load_catalogue().classes.values() if entry.patterns}
    assert {name for classes in CASES.values() for name in classes} == with_patterns


def test_only_application_xids_are_not_hardware_faults():
    lines = {xid: ("ContainerLog", f"NVRM: Xid (PCI:0000:3b:00): {xid}, pid=79") for xid in range(1, 200)}
    answers = classify_all(lines.values())
    assert {xid for xid, line in lines.items() if not answers[line]["classes"]} == {13, 31, 43, 45, 68, 109}


@pytest.mark.parametrize(
    ("reason", "message", "vague"),
    [
        ("FailedMount", "Unable to attach or mount volumes: timed out waiting for the condition", True),
        ("FailedMount", 'MountVolume.SetUp failed for volume "a" : access denied', False),
        ("Failed", "Error: ErrImagePull", True),
        ("ErrImagePull", "not found", False),
        ("ImagePullBackOff", 'Back-off pulling image "a"', True),
        ("ImagePullBackOff", 'Back-off pulling image "a": failed to pull and unpack image "a"', False),
        ("BackOff", "Back-off restarting failed container", True),
        ("Unhealthy", "Startup probe failed: connection refused", True),
        ("Killing", "Container a failed liveness probe, will be restarted", False),
    ],
)
def test_symptoms_are_vague(reason, message, vague):
    assert classify_one(reason, message)["vague"] is vague


def test_wrapping_case_and_escaped_quotes_change_nothing():
    assert classify_one("", 'SECRET \\"db\\"\r\n    not found')["classes"] == ["container_config_error"]
    assert classify_one("", "2 node(s) didn\u2019t match Pod\u2019s node affinity")["voice"] == "scheduler"


def test_rows_keep_their_order_repeats_and_other_columns():
    frame = pl.DataFrame(
        {
            "n": range(5),
            "reason": ["OOMKilled", "Pulled", None, "OOMKilled", ""],
            "message": ["", "", None, "", "é█"],
        }
    )
    result = classify(frame, load_catalogue())
    assert result.select(frame.columns).equals(frame)
    assert result["classes"].to_list() == [["oom_killed"], [], [], ["oom_killed"], []]


def test_columns_are_the_same_for_no_rows_and_for_routine_rows():
    frame = pl.DataFrame({"reason": ["Pulled", "Killing", "OOMKilled"], "message": [""] * 3})
    full = classify(frame, load_catalogue())
    for length in range(3):
        part = classify(frame.head(length), load_catalogue())
        assert part.schema == full.schema
        assert part.equals(full.head(length))
