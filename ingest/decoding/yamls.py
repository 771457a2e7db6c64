"""YAML as JSON's values, built without recursion, with limits, and keeping what precedes a fault."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from whypending.model.errors import InputError

MAX_DEPTH = 200
MAX_ALIAS_VALUES = 1_000_000

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,17})")
_NO_KEY = object()


class Document(NamedTuple):
    value: Any
    # The line, counted from 0, at which the text stopped being YAML. `value` is what came before.
    broken_at: int | None = None


class _Builder:
    def __init__(self) -> None:
        self.root: Any = None
        # Each open collection, its pending key, its anchor, and the size when it was opened.
        self.open: list[list[Any]] = []
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.aliased = 0

    def add(self, value: Any) -> None:
        self.size += 1
        if not self.open:
            self.root = value
            return
        frame = self.open[-1]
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

    def scalar(self, text: str, is_plain: bool, anchor: str | None) -> None:
        value: Any = text
        if is_plain:
            value = int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text, text)
        self.add(value)
        if anchor:
            self.anchors[anchor] = (value, 1 + len(text) // 16)
        self.size += len(text) // 16

    def start(self, collection: Any, anchor: str | None) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise InputError(f"YAML is nested deeper than the limit of {MAX_DEPTH} levels.")
        self.add(collection)
        self.open.append([collection, _NO_KEY, anchor, self.size])

    def end(self) -> None:
        collection, _, anchor, size_before = self.open.pop()
        if anchor:
            self.anchors[anchor] = (collection, self.size - size_before + 1)

    def alias(self, anchor: str) -> None:
        value, size = self.anchors.get(anchor, (None, 1))
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIAS_VALUES:
            raise InputError(f"YAML aliases expand past the limit of {MAX_ALIAS_VALUES:,} values.")
        self.add(value)


def load_documents(text: str) -> Iterator[Document]:
    """Each document in turn. Times stay text. The first broken document is the last."""
    import yaml

    builder = _Builder()
    line = 0
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                builder.scalar(event.value, not event.style, event.anchor)
                line = event.start_mark.line if event.start_mark else line
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.start({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.end()
            elif isinstance(event, yaml.AliasEvent):
                builder.alias(event.anchor or "")
            elif isinstance(event, yaml.DocumentEndEvent):
                yield Document(builder.root)
                builder = _Builder()
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        yield Document(builder.root, mark.line if mark else line)
