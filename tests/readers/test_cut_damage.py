"""Cut pastes read the same however they are wrapped, indented or saved, and survive any mangling."""

import os
import random
import re
import textwrap

import pytest

from tests.readers import cuts, damage
from tests.readers.helpers import assert_sound_or_refused, read, read_paths

FLAT = {"admission check": cuts.ADMISSION_CHECK, "chat": cuts.CHAT} | cuts.STATUSES | cuts.TABLES
PASTES = FLAT | cuts.LOGS | cuts.EXCERPTS
# An excerpt means something else without its indentation.
KEEP_NESTING = [kind for kind in damage.HARMLESS if kind not in ("lost indentation", "first line trimmed")]
ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "1"))


def numbered(text, rng):
    first = rng.choice([1, 98, 316])
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(text.split("\n"), first))


def linked(text, _):
    return re.sub(r"\bnvidia\.com/gpu\b", r"[\g<0>](http://\g<0>)", text)


@pytest.mark.parametrize("name", PASTES)
def test_harmless_damage_changes_nothing(name):
    clean, rng = read(PASTES[name]).facts, random.Random(name)
    kinds = KEEP_NESTING if name.startswith(("yaml", "the end")) else list(damage.HARMLESS)
    for pile in [[kind] for kind in kinds] + [rng.sample(kinds, 3) for _ in range(10 * ROUNDS)]:
        text = PASTES[name]
        for kind, change in damage.HARMLESS.items():
            text = change(text, rng) if kind in pile else text
        assert read(text).facts == clean != [], pile


@pytest.mark.parametrize("name", PASTES)
def test_line_numbers_links_and_encodings_change_nothing(name, tmp_path):
    text, rng = PASTES[name] + "\n", random.Random(name)
    clean = read(text).facts
    assert read(numbered(text, rng)).facts == read(linked(text, rng)).facts == clean != []
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "paste").write_text(text, encoding=encoding, newline="\r\n")
        assert read_paths(tmp_path / "paste").facts == clean, encoding


@pytest.mark.parametrize("name", ["chat", "Workload", "json", "console"])
def test_wrapping_between_words_changes_nothing(name):
    clean = read(PASTES[name]).facts
    for width in range(72, 140):
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        assert read("\n".join(map(wrapper.fill, PASTES[name].split("\n")))).facts == clean, width


@pytest.mark.parametrize("name", ["chat", "Workload", *cuts.LOGS])
def test_a_terminals_wrapping_changes_nothing(name):
    text = f"{PASTES[name]}\n\n{PASTES[name]}".expandtabs()
    clean = read(text).facts
    for width in range(100, 160):
        assert read(damage.wrapped_at(width, text)).facts == clean, width


@pytest.mark.parametrize("seed", range(4))
def test_any_mangled_mixture_gives_sound_records_or_a_clear_error(seed):
    rng = random.Random(seed)
    for _ in range(100 * ROUNDS):
        text = damage.mangle("\n".join(rng.sample(list(PASTES.values()), rng.randrange(1, 4))), rng)
        assert_sound_or_refused(text)
