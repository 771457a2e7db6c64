"""Who last set the parts of an object that `changes` follows, by its `managedFields`."""

import msgspec
from msgspec import Raw, field

from whypending.ingest.decoding.packing import pack_pairs
from whypending.ingest.decoding.shapes import ABSENT, Metadata, Shape


class _Owned(msgspec.Struct):
    labels: Raw = field(default=ABSENT, name="f:labels")
    taints: Raw = field(default=ABSENT, name="f:taints")
    cordon: Raw = field(default=ABSENT, name="f:unschedulable")
    template: Raw = field(default=ABSENT, name="f:template")
    hard: Raw = field(default=ABSENT, name="f:hard")
    limits: Raw = field(default=ABSENT, name="f:limits")
    groups: Raw = field(default=ABSENT, name="f:resourceGroups")
    max_nodes: Raw = field(default=ABSENT, name="f:maxNodes")
    stop_policy: Raw = field(default=ABSENT, name="f:stopPolicy")


class _Sections(msgspec.Struct):
    metadata: _Owned = field(default_factory=_Owned, name="f:metadata")
    spec: _Owned = field(default_factory=_Owned, name="f:spec")


class _Entry(Shape):
    manager: str = ""
    time: str | None = None
    fields_v1: _Sections = field(default_factory=_Sections)

    def parts(self) -> list[str]:
        spec = self.fields_v1.spec
        owned = {
            "labels": [self.fields_v1.metadata.labels],
            "taints": [spec.taints],
            "cordon": [spec.cordon],
            "template": [spec.template],
            "limits": [spec.hard, spec.limits, spec.groups, spec.max_nodes],
            "stop": [spec.stop_policy],
        }
        return [part for part, fields in owned.items() if any(each != ABSENT for each in fields)]


_ENTRIES = msgspec.json.Decoder(list[_Entry] | None)


class ManagedMetadata(Metadata):
    """Metadata with `managedFields`. Pods and events are too numerous to pay for parsing those."""

    managed_fields: Raw = ABSENT

    def managers(self) -> str | None:
        """Each part of the object with its latest field manager.

        None for kubectl's output, which omits them by default.
        """
        try:
            entries = _ENTRIES.decode(self.managed_fields) or []
        except msgspec.ValidationError:
            # The rest of the object is still worth having.
            return None
        oldest_first = sorted(entries, key=lambda entry: entry.time or "")
        return pack_pairs({part: it.manager for it in oldest_first for part in it.parts()}) or None
