"""What is known of each node pool over time, including pools that have no nodes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter

from whypending.analytics.cluster.fit import Shape
from whypending.analytics.cluster.pool_fit import is_selected
from whypending.analytics.cluster.templates import Pool, Template
from whypending.analytics.config import LONG_AGO
from whypending.model import packed

# Keep at most this many distinct triggering pods of one scale-up as templates of its pool.
_TRIGGERS = 8
_RANKS = {"declaration": 0, "node": 1, "trigger": 1, "status": 2}


class Pools:
    """One cluster's pool templates. The one with the latest `valid_from` applies, whatever order they arrived
    in.

    A cluster may have hundreds of pools that change every minute, so a lookup tests only the pools that could
    match.
    """

    def __init__(self, templates: Sequence[Template]) -> None:
        """`templates` are in the order of `valid_from`."""
        self._families = [_Family(own) for own in _related(templates)]
        self._by_word = {word: family for family in self._families for word in family.words}
        self._changes = sorted({at for family in self._families for at in family.changes})
        self._selectable_by = cache(self._families_for)

    def era(self, moment: datetime) -> int:
        """A number that changes whenever any pool changes, for use as a cache key."""
        return bisect_right(self._changes, moment)

    def at(self, moment: datetime, shape: Shape | None = None) -> dict[str, Pool]:
        """The pools at a moment, by name.

        Given a pod's shape, it may omit pools that the pod cannot select.
        """
        families = self._selectable_by(shape.selector, shape.affinity) if shape else self._families
        return dict(sorted(each for family in families for each in family.at(moment).items()))

    def may_lack_some(self, moment: datetime) -> bool:
        """Whether an autoscaler has been seen at work, and nothing on record lists its pools."""
        sources = set()
        for family in self._families:
            sources |= {each.source for pool in family.at(moment).values() for each in pool}
            if sources & {"status", "declaration"}:
                return False
        return "trigger" in sources

    def ever_selectable(self, shape: Shape) -> set[str]:
        """The names and group keys of all the pools that `at` could ever return for this shape."""
        return {
            word for family in self._selectable_by(shape.selector, shape.affinity) for word in family.words
        }

    def of_group(self, moment: datetime, key: str | None, name: str | None = None) -> Pool:
        """Find a pool by one of its `group_keys`, or else by its name.

        The result is empty if none is on record.
        """
        by_key, by_name = (
            self._by_word[word].at(moment) if word in self._by_word else {} for word in (key, name)
        )
        own = (pool for pool in by_key.values() if any(key in _keys(each) for each in pool))
        return next(own, by_name.get(name or "", ()))

    def _families_for(self, selector: str | None, affinity: str | None) -> list["_Family"]:
        shape = Shape(selector, affinity)
        return [
            family
            for family in self._families
            if any(is_selected(shape, pool) is not False for pool in family.labellings)
        ]


class _Family:
    """Templates that share a pool name or a group key, and so may describe the same pool."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self.words = {word for each in templates for word in (each.pool, *_keys(each))}
        by_source: defaultdict[tuple[str, str], list[Template]] = defaultdict(list)
        for template in templates:
            by_source[template.pool, template.source].append(template)
        # For each pool and source: the start time of each version, and that version's templates.
        self._versions = [_versions(own) for _, own in sorted(by_source.items())]
        starts = (start for starts, _ in self._versions for start in starts)
        ends = (content[0].valid_to for _, contents in self._versions for content in contents)
        self.changes = sorted({*starts, *filter(None, ends)})
        self._from = cache(self._gathered)

    def at(self, moment: datetime) -> dict[str, Pool]:
        return self._from(self.changes[era - 1]) if (era := bisect_right(self.changes, moment)) else {}

    @cached_property
    def labellings(self) -> list[Pool]:
        """The family's pools over all time, keeping one for each distinct set of labels and requirements."""
        distinct = {
            tuple((each.pool, each.source, each.labels, each.requirements) for each in pool): pool
            for moment in self.changes
            for pool in self._from(moment).values()
        }
        return list(distinct.values())

    def _gathered(self, moment: datetime) -> dict[str, Pool]:
        deleted = set()
        current: list[tuple[datetime, Template]] = []
        for starts, contents in self._versions:
            if begun := bisect_right(starts, moment):
                first = contents[begun - 1][0]
                if first.valid_to is None or moment < first.valid_to:
                    current += ((starts[begun - 1], each) for each in contents[begun - 1])
                elif first.source == "declaration":
                    deleted.add(first.pool)
        current.sort(key=lambda each: (_RANKS[each[1].source], moment - each[0]))
        # The autoscaler has its own name for a pool. Map it, by group key, to the name on the nodes or
        # NodePool.
        named = [each for _, each in current if each.source in ("declaration", "node")]
        names = {key: each.pool for each in reversed(named) for key in _keys(each)}
        found: defaultdict[str, list[Template]] = defaultdict(list)
        for _, each in current:
            is_named = each.source in ("declaration", "node")
            found[each.pool if is_named else names.get(each.group_keys or "", each.pool)].append(each)
        return {name: tuple(found[name]) for name in sorted(found) if name not in deleted}


def _related(templates: Sequence[Template]) -> Iterable[list[Template]]:
    kin: dict[str, set[str]] = {}
    for pool, keys in {(each.pool, each.group_keys) for each in templates}:
        merged = {other for word in (pool, *packed.items(keys)) for other in kin.get(word, (word,))}
        kin.update(dict.fromkeys(merged, merged))
    families = defaultdict(list)
    for each in templates:
        families[id(kin[each.pool])].append(each)
    return families.values()


def _keys(template: Template) -> list[str]:
    return packed.items(template.group_keys)


def _versions(templates: Iterable[Template]) -> tuple[list[datetime], list[Pool]]:
    starts: list[datetime] = []
    contents: list[Pool] = []
    for start, at_once in groupby(templates, attrgetter("valid_from")):
        distinct = tuple(dict.fromkeys(each._replace(valid_from=LONG_AGO) for each in at_once))
        content = distinct[-_TRIGGERS if distinct[0].source == "trigger" else -1 :]
        # Every new node adds a template, and most repeat the previous one, so keep only the changes.
        if contents[-1:] != [content]:
            starts.append(start)
            contents.append(content)
    return starts, contents
