"""Tracks which objects the input shows to exist, and when, and emits that as `Listing` records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from whypending.ingest import listings
from whypending.ingest.readers.uid_sets import UidSets
from whypending.model.kinds import BY_NAME
from whypending.model.records import KIND_OF, Listing, NodeRecord, ObjectRecord, PodRecord

Object = PodRecord | NodeRecord | ObjectRecord

_PLAINLY_APART = timedelta(hours=1)
# Remember this many names of objects outside any list. More means a stream, which is not pasted beside a
# table.
_MOST_NAMED = 20_000
_WHOLE_LIST = "*"


def kind_of(record: Object) -> str:
    return record.kind if isinstance(record, ObjectRecord) else KIND_OF[type(record)]


@dataclass(slots=True)
class ObjectList:
    """The objects of one kind in one list."""

    cluster: str
    kind: str
    # The number of its set in `UidSets`.
    number: int
    source: str
    is_whole: bool = False
    # When it was taken, if the input says so.
    stated_at: datetime | None = None
    # The newest time in the document that holds it.
    newest: datetime | None = None
    first_created: datetime | None = None
    # At most two are kept, which is enough to tell one namespace from several.
    namespaces: set[str | None] = field(default_factory=set)
    # Absence is judged by uid, so a list that has lost its uids cannot show it.
    lacks_uids: bool = False

    def scope(self) -> str | None:
        """Its one namespace, or `None` for the whole cluster."""
        is_in_one = BY_NAME[self.kind].namespaced and len(self.namespaces) == 1
        return next(iter(self.namespaces)) if is_in_one else None

    def shows_absence(self) -> bool:
        """Whether an object missing from this list is really absent.

        An empty list of pods has no known namespace.
        """
        has_scope = not BY_NAME[self.kind].namespaced or bool(self.namespaces and all(self.namespaces))
        return self.is_whole and has_scope and not self.lacks_uids


class _Look(NamedTuple):
    """What the parts of one listing share."""

    cluster: str
    kind: str
    at: datetime
    is_whole: bool = False
    namespace: str | None = None


class Presence:
    def __init__(self) -> None:
        self._uids = UidSets()
        self._lists: list[ObjectList] = []
        # By cluster and kind: the set of objects outside any list, and of those that were deleted.
        self._loose: dict[tuple[str, str], tuple[int, int]] = {}
        self._paged: set[tuple[str, str]] = set()
        self._pulls: dict[tuple[str, str, datetime], ObjectList] = {}
        # By cluster and kind, the pull that was read last.
        self._latest_pulls: dict[tuple[str, str], ObjectList] = {}
        self._pulled_since_damage: set[tuple[str, str]] | None = None
        # By cluster and name: the nodes that the input holds, and those that its running pods are on.
        self._nodes: set[tuple[str, str | None]] = set()
        self._nodes_in_use: set[tuple[str, str]] = set()
        # By cluster, kind and name, the objects outside any list. Also each kind that has a list.
        self._named: set[tuple[str, str, str | None]] = set()

    def close(self) -> None:
        self._uids.close()

    def new_list(self, cluster: str, kind: str, source: str) -> ObjectList:
        self._named.add((cluster, kind, _WHOLE_LIST))
        self._lists.append(ObjectList(cluster, kind, self._uids.new_set(), source))
        return self._lists[-1]

    def pull(self, cluster: str, kind: str, source: str, at: datetime) -> ObjectList:
        """A collector's list, which comes as separate records that share a time."""
        if (pull := self._pulls.get((cluster, kind, at))) is None:
            pull = self._pulls[cluster, kind, at] = self.new_list(cluster, kind, source)
            pull.stated_at, pull.is_whole = at, True
        self._latest_pulls[cluster, kind] = pull
        if self._pulled_since_damage is not None and (cluster, kind) not in self._pulled_since_damage:
            self._pulled_since_damage.add((cluster, kind))
            pull.is_whole = False
        return pull

    def saw_damage(self) -> None:
        """Mark the collector's lists on both sides of some damage as incomplete: the lost records may be
        from either."""
        for pull in self._latest_pulls.values():
            pull.is_whole = False
        self._pulled_since_damage = set()

    def whole_pulls(self) -> list[tuple[str, str, datetime]]:
        return sorted(key for key, pull in self._pulls.items() if pull.is_whole)

    def add(self, record: Object, within: ObjectList | None = None) -> None:
        if isinstance(record, NodeRecord):
            self._nodes.add((record.cluster, record.name))
        elif within and isinstance(record, PodRecord) and record.node and record.phase == "Running":
            self._nodes_in_use.add((record.cluster, record.node))
        if within is None:
            if len(self._named) < _MOST_NAMED:
                self._named.add((record.cluster, kind_of(record), record.name))
            self.add_sighting(record)
            return
        self._uids.add(within.number, record.uid)
        within.lacks_uids |= record.uid.startswith("~") or "," in record.uid
        if created := record.created_at:
            within.first_created = min(created, within.first_created or created)
        if len(within.namespaces) < 2:
            within.namespaces.add(record.namespace)

    def add_sighting(self, record: Object) -> None:
        """Notes only that the object existed, as for a row of a table."""
        key = (record.cluster, kind_of(record))
        if key not in self._loose:
            self._loose[key] = (self._uids.new_set(), self._uids.new_set())
        seen, deleted = self._loose[key]
        self._uids.add(deleted if record.deleted else seen, record.uid)

    def knows(self, cluster: str, kind: str, name: str | None) -> bool:
        """Whether the input holds this object in full, or a list of its kind."""
        return not self._named.isdisjoint({(cluster, kind, name), (cluster, kind, _WHOLE_LIST)})

    def distrust_filtered_nodes(self) -> set[str]:
        """Mark a list of Nodes as incomplete if it lacks a running pod's node.

        Returns the clusters affected.
        """
        clusters = {cluster for cluster, _ in self._nodes_in_use - self._nodes}
        for each in self._lists:
            each.is_whole &= not (each.kind == "Node" and each.cluster in clusters)
        return clusters

    def saw_page(self, cluster: str, kind: str) -> None:
        """Note a paged list.

        Its last page looks like a complete list, so no list of this kind is trusted to be one.
        """
        self._paged.add((cluster, kind))

    def listings(self, now: datetime, *, is_now_known: bool) -> Iterator[Listing]:
        """The `Listing` records.

        Without `is_now_known`, `now` is just the time of this run, so no list proves absence.
        """
        looks: defaultdict[_Look, list[int]] = defaultdict(list)
        for (cluster, kind), (seen, _) in self._loose.items():
            looks[_Look(cluster, kind, now)].append(seen)
        for series in self._series():
            for look, numbers in self._looks_of(series, now, is_now_known):
                looks[look] += numbers
        for look, numbers in looks.items():
            if look.is_whole:
                uids = self._uids.union(numbers)
                yield from listings.whole_list(look.cluster, look.kind, look.namespace, look.at, uids)
            else:
                loose = self._loose.get((look.cluster, look.kind))
                uids = self._uids.union(numbers, less=loose[1] if loose and look.at == now else None)
                yield from listings.sightings(look.cluster, look.kind, look.at, uids)

    def _series(self) -> Iterable[list[ObjectList]]:
        """The lists, grouped by cluster, kind and namespace."""
        # If any of a collector's lists spans several namespaces, assume that all of them cover the whole
        # cluster.
        wide = {
            (each.cluster, each.kind): each.namespaces
            for each in self._lists
            if each.stated_at and len(each.namespaces) > 1
        }
        series: defaultdict[tuple[object, ...], list[ObjectList]] = defaultdict(list)
        for each in self._lists:
            if each.stated_at:
                each.namespaces = wide.get((each.cluster, each.kind), each.namespaces)
            if (each.cluster, each.kind) in self._paged:
                each.is_whole, each.newest = False, None
            series[each.cluster, each.kind, each.scope()].append(each)
        return series.values()

    def _looks_of(
        self, series: list[ObjectList], now: datetime, is_now_known: bool
    ) -> Iterator[tuple[_Look, list[int]]]:
        first = series[0]

        def look(each: ObjectList, at: datetime, may_be_whole: bool = True) -> tuple[_Look, list[int]]:
            is_whole = may_be_whole and is_now_known and each.shows_absence()
            scope = each.scope() if is_whole else None
            return _Look(first.cluster, first.kind, at, is_whole, scope), [each.number]

        for each in series:
            if each.stated_at:
                yield look(each, min(each.stated_at, now), each.stated_at <= now)
        unstated = [each for each in series if not each.stated_at]
        moments = self._moments([each for each in unstated if each.newest], now)
        if len(moments) < 2:
            yield from (look(each, now) for each in unstated)
            return
        for at, taken_together in moments:
            yield from (look(each, at) for each in taken_together)
        # The objects in the newest list are taken to exist still at `now`.
        last_at, last = moments[-1]
        if last_at < now:
            yield from (look(each, now, may_be_whole=False) for each in last)
        yield from (look(each, now, may_be_whole=False) for each in unstated if not each.newest)

    def _moments(self, lists: list[ObjectList], now: datetime) -> list[tuple[datetime, list[ObjectList]]]:
        """The lists, oldest first, in groups that were plainly taken at different times."""
        dated = sorted(((min(each.newest or now, now), each) for each in lists), key=lambda pair: pair[0])
        moments = [(at, [each]) for at, each in dated[:1]]
        for (before, earlier), (at, later) in pairwise(dated):
            if at > before and self._is_later_look(earlier, later, before, at):
                moments.append((at, [later]))
            else:
                moments[-1][1].append(later)
                moments[-1] = (at, moments[-1][1])
        return moments

    def _is_later_look(self, earlier: ObjectList, later: ObjectList, before: datetime, at: datetime) -> bool:
        """Whether two lists were taken at different times.

        Disjoint ones may be two `-l` views of one moment.
        """
        if self._uids.overlap(earlier.number, later.number):
            return True
        # If the later list has an old object that the earlier one lacks, the earlier one was filtered.
        was_left_out = earlier.is_whole and later.first_created is not None and later.first_created < before
        return at - before > _PLAINLY_APART and earlier.source != later.source and not was_left_out
