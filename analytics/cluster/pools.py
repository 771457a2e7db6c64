"""Pools over time, those at zero too."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from whypending.analytics.config import LONG_AGO
from whypending.model import packed

# Of the pods that triggered one scale-up, this many different ones describe its pool.
_TRIGGERS = 8
_RANKS = {"declaration": 0, "node": 1, "trigger": 1, "status": 2}


class Template(NamedTuple):
    """A row of `pool_templates`."""

    pool: str
    source: str
    valid_from: datetime
    valid_to: datetime | None = None
    group_keys: str | None = None
    labels: str | None = None
    requirements: str | None = None
    taints: str | None = None
    resources: str | None = None
    cpu: float | None = None
    memory: int | None = None
    tolerations: str | None = None
    autoscaler: str | None = None
    state: str | None = None
    message: str | None = None
    limits: str | None = None
    usage: str | None = None
    ready: int | None = None


# All that is on record of one pool: its declaration, its latest node and triggers with the newer first, and
# the status of each of its groups. They have no `valid_from`, so that equal pools are tested once.
Pool = tuple[Template, ...]


class Pools:
    """One cluster's templates. The latest by the cluster's time holds, however late it arrived."""

    def __init__(self, templates: Iterable[Template]) -> None:
        """`templates` are in the order of `valid_from`."""
        by_source: defaultdict[tuple[str, str], list[Template]] = defaultdict(list)
        for template in templates:
            by_source[template.pool, template.source].append(template)
        # For each pool and source: from when each content holds, and that content.
        self._versions = [_versions(own) for _, own in sorted(by_source.items())]
        starts = (start for starts, _ in self._versions for start in starts)
        ends = (content[0].valid_to for _, contents in self._versions for content in contents)
        self._changes = sorted({*starts, *filter(None, ends)})
        self._in_era = lru_cache(maxsize=4)(self._gathered)

    def era(self, moment: datetime) -> int:
        """The pools are the same at all moments of one era."""
        return bisect_right(self._changes, moment)

    def at(self, moment: datetime) -> dict[str, Pool]:
        return self._in_era(era) if (era := self.era(moment)) else {}

    def of_group(self, moment: datetime, key: str) -> Pool:
        """By one of its `group_keys`. It is empty if nothing is on record."""
        own = (pool for pool in self.at(moment).values() if any(key in _keys(each) for each in pool))
        return next(own, ())

    def _gathered(self, era: int) -> dict[str, Pool]:
        moment, deleted = self._changes[era - 1], set()
        current: list[tuple[datetime, Template]] = []
        for starts, contents in self._versions:
            if begun := bisect_right(starts, moment):
                first = contents[begun - 1][0]
                if first.valid_to is None or moment < first.valid_to:
                    current += ((starts[begun - 1], each) for each in contents[begun - 1])
                elif first.source == "declaration":
                    deleted.add(first.pool)
        current.sort(key=lambda each: (_RANKS[each[1].source], moment - each[0]))
        # The autoscaler has its own names for the pools that are known by their nodes or declarations.
        named = [each for _, each in current if each.source in ("declaration", "node")]
        names = {key: each.pool for each in reversed(named) for key in _keys(each)}
        found: defaultdict[str, list[Template]] = defaultdict(list)
        for _, each in current:
            is_named = each.source in ("declaration", "node")
            found[each.pool if is_named else names.get(each.group_keys or "", each.pool)].append(each)
        return {name: tuple(found[name]) for name in sorted(found) if name not in deleted}


def _keys(template: Template) -> list[str]:
    return packed.items(template.group_keys)


def _versions(templates: Iterable[Template]) -> tuple[list[datetime], list[Pool]]:
    starts: list[datetime] = []
    contents: list[Pool] = []
    for start, at_once in groupby(templates, attrgetter("valid_from")):
        distinct = tuple(dict.fromkeys(each._replace(valid_from=LONG_AGO) for each in at_once))
        content = distinct[-_TRIGGERS if distinct[0].source == "trigger" else -1 :]
        # Each new node gives its pool a template, and most say what the last one said.
        if contents[-1:] != [content]:
            starts.append(start)
            contents.append(content)
    return starts, contents
