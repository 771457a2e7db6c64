"""Lengths of time as people type them."""

import re

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = rf"({_NUMBER}) ?([smhdw]) ?"


def parse_seconds(text: str) -> float:
    """The seconds in `90`, `90s`, `15m` or `1h30m`. Raises `ValueError` for anything else."""
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("expected a length of time, such as 90, 90s, 15m or 2h")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
