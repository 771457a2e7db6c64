"""JSON that is safe to print on a terminal."""

import re

import msgspec

# DEL, C1 controls and bidirectional marks are legal in JSON, and a terminal would obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def render_json(answer: object) -> str:
    """Findings, or any other answer that is made of structs."""
    return terminal_safe_json(msgspec.json.format(msgspec.json.encode(answer), indent=2))


def terminal_safe_json(encoded: bytes) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode())
