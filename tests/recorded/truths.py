"""The recordings, with what is known to have happened in each."""

from pathlib import Path

import yaml

FOLDER = Path(__file__).parent
TRUTHS = yaml.safe_load((FOLDER / "truth.yaml").read_text())
CAUSES = {truth["cause"] for each in TRUTHS.values() for truth in each["subjects"].values() if truth}


def path_of(name):
    return FOLDER / f"{name}.jsonl.gz"
