"""A program written against a release keeps working in every later one."""

import pytest

from tests.release import surface


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_that_was_released_has_gone_or_changed(current):
    assert sorted(surface.recorded() - current) == []


def test_new_names_are_recorded(current):
    assert sorted(current - surface.recorded()) == [], "Run `python -m tests.release.surface`."
