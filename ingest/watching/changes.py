"""Decodes versions of objects, and passes on only those in which something that is kept has changed."""

from datetime import datetime

import msgspec

from whypending.ingest.decoding import decode_object
from whypending.ingest.watching.resources import identify
from whypending.ingest.watching.tails import LogTails
from whypending.model.records import (
    AUTOSCALER_STATUS,
    KARPENTER_POOL,
    EventRecord,
    Fact,
    GroupRecord,
    ObjectRecord,
    Record,
    Rejected,
)

_encode = msgspec.json.Encoder().encode
# The autoscaler rewrites its status every few seconds. Sending each version would be expensive, and sending
# none would make an idle autoscaler look like a dead one.
_STATUS_REPEAT_SECONDS = 60


def _compared(fact: Fact) -> Fact:
    """The record without the fields whose changes are not worth sending.

    A ClusterQueue's or NodePool's usage changes with every job or node. It can be added up from the Workloads
    or NodeClaims, so nothing is lost.
    """
    if isinstance(fact, ObjectRecord) and fact.kind in ("ClusterQueue", KARPENTER_POOL):
        return msgspec.structs.replace(fact, usage=None)
    return fact


class Changes:
    """Remembers only a hash of each object, to keep the watcher's memory small."""

    def __init__(self, cluster: str, kind: str, tails: LogTails | None = None) -> None:
        self._cluster = cluster
        self._kind = kind
        self._tails = tails
        self._digests: dict[str, int] = {}
        self._groups: set[str] = set()
        # Set when an object could not be decoded. The code that sends the next heartbeat resets it.
        self.incomplete = False

    def add(
        self, raw: bytes | msgspec.Raw, seen_at: datetime, changed: list[Record], deleted: bool = False
    ) -> tuple[str, str]:
        """Appends what is new to `changed`. Returns the object's uid and resource version."""
        records = decode_object(raw, self._kind, self._cluster, None, deleted)
        if self._kind == AUTOSCALER_STATUS or isinstance(records[0], Rejected):
            identity = identify(raw)
            uid, version = identity.uid, identity.resource_version
            if groups := [record for record in records if isinstance(record, GroupRecord)]:
                changed += self._changed_groups(groups, seen_at)
            elif records and self._differs(uid, records[0]):
                self.incomplete = True
                changed += records
        else:
            fact: Fact = records[0]  # type: ignore[assignment]
            uid, version = fact.uid, fact.resource_version or ""
            fact.resource_version = None
            # Events are deleted only because they expire, which is not worth recording.
            if not (deleted and isinstance(fact, EventRecord)) and self._differs(uid, _compared(fact)):
                fact.resource_version, fact.seen_at = version or None, seen_at
                changed.append(fact)
                if self._tails:
                    self._tails.notice(fact, raw)
        if deleted:
            self._digests.pop(uid, None)
        return uid, version

    def _changed_groups(self, groups: list[GroupRecord], seen_at: datetime) -> list[GroupRecord]:
        # When a group is added or removed, send them all, because nothing else shows which ones are gone.
        if (uids := {group.uid for group in groups}) != self._groups:
            self._groups = uids
            self._digests.clear()
        changed = []
        for group in groups:
            # Each group is sent at least daily, so that a deleted group can be told from an unchanged one.
            period: object = group.observed_at.date()
            if group.name is None:
                group.repeat_seconds = _STATUS_REPEAT_SECONDS
                period = group.observed_at.timestamp() // _STATUS_REPEAT_SECONDS
            if self._differs(group.uid, (msgspec.structs.replace(group, observed_at=None), period)):
                group.seen_at = seen_at
                changed.append(group)
        return changed

    def _differs(self, key: str, content: object) -> bool:
        digest = hash(_encode(content))
        if self._digests.get(key) == digest:
            return False
        self._digests[key] = digest
        return True

    def keep_only(self, uids: list[str]) -> None:
        if self._kind != AUTOSCALER_STATUS:
            for uid in self._digests.keys() - uids:
                del self._digests[uid]

    def forget(self) -> None:
        self._digests.clear()
