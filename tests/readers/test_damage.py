import json
import random

import pytest

from tests.decoding.objects import pod
from tests.decoding.test_other_kinds import STATUS_TEXT, STATUS_YAML
from tests.readers import damage
from tests.readers.helpers import SAMPLES, assert_sound_or_refused, read, sample

PASTES = sorted(path.name for path in SAMPLES.glob("*.txt"))
TEXTS = [
    *(path.read_text()[:6000] for path in sorted(SAMPLES.iterdir())),
    *(STATUS_TEXT, STATUS_YAML, json.dumps({"items": [pod(), pod("y")]}, indent=2)),
]


@pytest.mark.parametrize("name", PASTES)
def test_a_damaged_paste_reads_like_a_clean_one(name):
    clean, rng = read(sample(name)).facts, random.Random(name)
    piles = [[kind] for kind in damage.HARMLESS] + [rng.sample(list(damage.HARMLESS), 4) for _ in range(10)]
    for pile in piles:
        text = sample(name)
        for kind, change in damage.HARMLESS.items():
            text = change(text, rng) if kind in pile else text
        assert read(text).facts == clean != [], pile


@pytest.mark.parametrize("wrap", [damage.terminal_wrap, damage.word_wrap])
@pytest.mark.parametrize("name", ["describe-pod.txt", "events.txt", "get-events.txt"])
def test_wrapped_lines_are_joined(name, wrap):
    clean = read(sample(name)).facts
    for seed in range(15):
        assert read(wrap(sample(name), random.Random(seed))).facts == clean, seed


def test_a_table_run_into_one_line():
    table = sample("describe-pod.txt").partition("Events:")[2]
    assert read(" ".join(f"Events: {table}".split())).facts == read(table).facts


@pytest.mark.parametrize("seed", range(4))
def test_any_mangled_input_gives_sound_records_or_a_clear_error(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = damage.mangle(rng.choice(TEXTS), rng)
        assert_sound_or_refused(text)
