"""Tracks the elements of one list or stream, to record which objects existed and which kinds were covered."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Raw

from whypending.ingest.decoding.shapes import Time
from whypending.ingest.readers.clock import times_of
from whypending.ingest.readers.members import ABSENT, members_of, value_of
from whypending.ingest.readers.presence import Object, ObjectList
from whypending.ingest.readers.reading import Reading
from whypending.model import kinds
from whypending.model.records import AUTOSCALER_STATUS, Record

BUNDLE_VERSION = 1
# An event that is gone has only expired, and the autoscaler's groups have no uids.
_NEVER_LISTED = ("Event", AUTOSCALER_STATUS)


class Items:
    """A run of objects that may leave others out: a watch stream, an export, or an array from `jq`."""

    def __init__(self, reading: Reading, *, deleted: bool = False, seen_at: datetime | None = None) -> None:
        self.deleted = deleted
        self.seen_at = seen_at
        # The kind and version of the elements, if the list gives them and the elements need not.
        self.kind: str | None = None
        self.api_version: str | None = None
        self._reading = reading
        self._seen: set[tuple[str, str]] = set()
        self._count = 0
        self._whole = True

    def next_position(self, where: str) -> str:
        self._count += 1
        return f"{where}, item {self._count}"

    def add(self, cluster: str, kind: str, record: Record) -> None:
        self._seen.add((cluster, kind))
        if isinstance(record, Object):
            self._reading.presence.add(record, self._list_of(cluster, kind))

    def saw_rejected(self, cluster: str, kind: str) -> None:
        if kind not in _NEVER_LISTED and (listed := self._list_of(cluster, kind)):
            listed.is_whole = False

    def saw_unknown(self) -> None:
        """Note an element of unknown kind. That is normal in an export, so it changes nothing here."""

    def cut_short(self) -> None:
        self._whole = False
        self.finish()

    def finish(self) -> None:
        for cluster, kind in self._seen:
            (self._claim if self._whole else self._reading.saw_gap)(cluster, kind)

    def describe(self, members: Mapping[str, Raw]) -> None:
        """Takes in the other members of the object that holds the elements, once all have been read."""
        if "bundle" in members:
            _describe_bundle(members, self._reading)

    def _claim(self, cluster: str, kind: str) -> None:
        self._reading.saw_stream(cluster, kind)

    def _list_of(self, cluster: str, kind: str) -> ObjectList | None:
        return None


class ListItems(Items):
    """The `items` of a list from the API server or kubectl."""

    def __init__(self, reading: Reading, members: Mapping[str, Raw]) -> None:
        """`members` are those that come before the items."""
        super().__init__(reading)
        self.kind, self.api_version = _item_kind(members)
        self._lists: dict[tuple[str, str], ObjectList] = {}
        self._newest: datetime | None = None

    def add(self, cluster: str, kind: str, record: Record) -> None:
        super().add(cluster, kind, record)
        times = filter(self._reading.clock.believes, (self._newest, *times_of(record)))
        self._newest = max(times, default=None)

    def saw_unknown(self) -> None:
        self._whole = False

    def finish(self) -> None:
        super().finish()
        for listed in self._lists.values():
            listed.newest = self._newest
            listed.is_whole &= self._whole

    def describe(self, members: Mapping[str, Raw]) -> None:
        super().describe(members)
        reading = self._reading
        if value_of(members_of(members.get("metadata", ABSENT)), "continue"):
            reading.warn("this is one page of a longer list.")
            self.cut_short()
            for cluster, kind in self._lists:
                reading.presence.saw_page(cluster, kind)
        if not self._count and self._whole:
            self._describe_empty(members)

    def _describe_empty(self, members: Mapping[str, Raw]) -> None:
        reading = self._reading
        kind, version = _item_kind(members)
        known = kinds.find_kind(kind, version) if kind else None
        if known or value_of(members, "kind") == "List":
            reading.structured = True
            cluster = reading.cluster()
            if known and known.name != AUTOSCALER_STATUS:
                reading.saw_list(cluster, known.name)
            if known and known.name not in _NEVER_LISTED:
                self._list_of(cluster, known.name)

    def _claim(self, cluster: str, kind: str) -> None:
        self._reading.saw_list(cluster, kind)

    def _list_of(self, cluster: str, kind: str) -> ObjectList:
        if (listed := self._lists.get((cluster, kind))) is None:
            listed = self._reading.presence.new_list(cluster, kind, self._reading.source)
            self._lists[cluster, kind], listed.is_whole = listed, True
        return listed


class PulledItems(Items):
    """Part of a list that a collector fetched at `seen_at`.

    It gives coverage at that time, and not at `now`.
    """

    def finish(self) -> None:
        self._seen = {(cluster, kind) for cluster, kind in self._seen if kind in _NEVER_LISTED}
        super().finish()

    def _list_of(self, cluster: str, kind: str) -> ObjectList | None:
        reading = self._reading
        return reading.presence.pull(cluster, kind, reading.source, self.seen_at) if self.seen_at else None


def items_under(key: str, reading: Reading, members: Mapping[str, Raw]) -> Items:
    return ListItems(reading, members) if key.lower() == "items" else Items(reading)


def _item_kind(members: Mapping[str, Raw]) -> tuple[str | None, str | None]:
    if not members:
        return None, None
    kind, version = (value_of(members, "kind") or "").removesuffix("List"), value_of(members, "apiVersion")
    if kind:
        return kind, version
    # With Go's field names, `selfLink` is a top-level member and not under `metadata`.
    link = value_of(members_of(members.get("metadata", ABSENT)) or members, "selfLink")
    plural = (link or "").rpartition("/")[2]
    return next((each.kind for each in kinds.KINDS if each.plural == plural), None), None


def _describe_bundle(members: Mapping[str, Raw], reading: Reading) -> None:
    reading.structured = True
    if value_of(members, "bundle", int) != BUNDLE_VERSION:
        reading.warn("this bundle is from a newer version; upgrade whypending if its answer looks wrong.")
    if now := value_of(members, "now", Time):
        reading.clock.note([now])
        if reading.clock.believes(now):
            reading.stated_now = max(now, reading.stated_now or now)
