"""Loads YAML as JSON-like values, without recursion and with size limits.

On an error it keeps what came before.
"""

import re
from typing import Any, NamedTuple

from whypending.model.errors import InputError

MAX_DEPTH = 200
MAX_ALIAS_VALUES = 1_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_NO_KEY = object()


class Document(NamedTuple):
    value: Any
    # The line, counted from 0, at which the text stopped being YAML. `value` is what came before.
    broken_at: int | None = None


class YamlLoader:
    """Loads pieces of one input. Anchors and the limit on aliases carry over from piece to piece."""

    def __init__(self) -> None:
        self._root: Any = None
        # Each open collection, its pending key, its anchor, and the size when it was opened.
        self._open: list[list[Any]] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased = 0

    def _add(self, value: Any) -> None:
        self._size += 1
        if not self._open:
            self._root = value
            return
        frame = self._open[-1]
        parent, key = frame[:2]
        if isinstance(parent, list):
            parent.append(value)
        elif key is _NO_KEY:
            frame[1] = "" if isinstance(value, list | dict) else str(value)
        else:
            frame[1] = _NO_KEY
            if key == "<<" and isinstance(value, dict):
                parent.update(value | parent)
            else:
                parent[key] = value

    def _scalar(self, text: str, is_plain: bool, anchor: str | None) -> None:
        value: Any = text
        if is_plain:
            value = int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text, text)
        self._add(value)
        if anchor:
            self._anchors[anchor] = (value, 1 + len(text) // 16)
        self._size += len(text) // 16

    def _start(self, collection: Any, anchor: str | None) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise InputError(f"YAML is nested deeper than the limit of {MAX_DEPTH} levels.")
        self._add(collection)
        self._open.append([collection, _NO_KEY, anchor, self._size])

    def _end(self) -> None:
        collection, _, anchor, size_before = self._open.pop()
        if anchor:
            self._anchors[anchor] = (collection, self._size - size_before + 1)

    def _alias(self, anchor: str) -> None:
        value, size = self._anchors.get(anchor, (None, 1))
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_VALUES:
            raise InputError(f"YAML aliases expand past the limit of {MAX_ALIAS_VALUES:,} values.")
        self._add(value)

    def load(self, text: str) -> Document:
        """The first document in the text. Times stay text."""
        import yaml

        self._root, self._open = None, []
        try:
            for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
                if isinstance(event, yaml.ScalarEvent):
                    self._scalar(event.value, not event.style, event.anchor)
                elif isinstance(event, yaml.CollectionStartEvent):
                    self._start({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor)
                elif isinstance(event, yaml.CollectionEndEvent):
                    self._end()
                elif isinstance(event, yaml.AliasEvent):
                    self._alias(event.anchor or "")
                elif isinstance(event, yaml.DocumentEndEvent):
                    break
        except (yaml.YAMLError, UnicodeError) as error:
            mark = getattr(error, "problem_mark", None)
            return Document(self._root, mark.line if mark else 0)
        return Document(self._root)
