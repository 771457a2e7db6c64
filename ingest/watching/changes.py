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
# The autoscaler writes its status every few seconds. To send each would be dear, and to send none
# would make a quiet autoscaler look like a dead one.
_STATUS_REPEAT_SECONDS = 60


def _compared(fact: Fact) -> Fact:
    """A queue or a pool lives for years, and would gain a version with every job or node.

    Its usage between two versions is the sum over its Workloads or NodeClaims, so nothing is lost.
    """
    if isinstance(fact, ObjectRecord) and fact.kind in ("ClusterQueue", KARPENTER_POOL):
        return msgspec.structs.replace(fact, usage=None)
    return fact


class Changes:
    """Holds one number for each object, and never the object."""

    def __init__(self, cluster: str, kind: str, tails: LogTails | None = None) -> None:
        self._cluster = cluster
        self._kind = kind
        self._tails = tails
        self._digests: dict[str, int] = {}
        self._groups: set[str] = set()
        # Set when an object could not be read; whoever claims coverage clears it.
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
            # An event's deletion is its expiry.
            if not (deleted and isinstance(fact, EventRecord)) and self._differs(uid, _compared(fact)):
                fact.resource_version, fact.seen_at = version or None, seen_at
                changed.append(fact)
                if self._tails:
                    self._tails.notice(fact, raw)
        if deleted:
            self._digests.pop(uid, None)
        return uid, version

    def _changed_groups(self, groups: list[GroupRecord], seen_at: datetime) -> list[GroupRecord]:
        # All are sent when one comes or goes, since nothing else shows which have gone.
        if (uids := {group.uid for group in groups}) != self._groups:
            self._groups = uids
            self._digests.clear()
        changed = []
        for group in groups:
            # Each group is sent once a day, so that one which has gone can be told from a quiet one.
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
