"""Dynamic resource allocation: claims on devices, and the slices in which drivers publish them."""

import re
from collections import Counter

from msgspec import Raw, field

from whypending.ingest.decoding.objects import Object, Status
from whypending.ingest.decoding.packing import as_text, pack_pairs, taints_of
from whypending.ingest.decoding.placement import pinned_node
from whypending.ingest.decoding.resources import MOST_DEVICES
from whypending.ingest.decoding.shapes import ABSENT, Int32, Scalar, Shape
from whypending.ingest.redaction import redact_message
from whypending.model.providers import DRA_NOT_WHOLE, DRA_RESOURCES
from whypending.model.records import Bytes, ObjectRecord


class _Cel(Shape):
    expression: str = ""


class _Selector(Shape):
    cel: _Cel | None = None


class _Demand(Shape):
    device_class_name: str = ""
    allocation_mode: str | None = None
    count: Bytes | None = None
    admin_access: bool | None = None
    selectors: list[_Selector] | None = None

    def packed(self) -> str:
        return f"{self.device_class_name}={'all' if self.allocation_mode == 'All' else self.count or 1}"


class _Request(_Demand):
    """Up to v1beta1, the fields are on the request itself. Later versions put them under `exactly`."""

    exactly: _Demand | None = None
    first_available: list[_Demand] | None = None

    def alternatives(self) -> list[_Demand]:
        """The request's alternatives, without those for admin access, which does not reserve a device."""
        return [each for each in self.first_available or [self.exactly or self] if not each.admin_access]


class _Requests(Shape):
    requests: list[_Request] | None = None


class _ClaimSpec(Shape):
    devices: _Requests | None = None

    def fill(self, record: ObjectRecord) -> None:
        if self.devices is None:
            return
        requests = list(filter(None, (request.alternatives() for request in self.devices.requests or ())))
        record.device_requests = ",".join(sorted("|".join(map(_Demand.packed, each)) for each in requests))
        wanted: Counter[str | None] = Counter()
        for first, *_ in requests:
            # `All` takes at least one, and only the allocation shows how many.
            wanted[_resource(first.device_class_name)] += first.count or 1
        _set_accelerators(record, wanted)
        selectors = (selector for each in requests for demand in each for selector in demand.selectors or ())
        expressions = {
            " ".join(redact_message(each.cel.expression).split()) for each in selectors if each.cel
        }
        record.device_selectors = "\n".join(sorted(expressions))


class _Result(Shape):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool | None = None


class _Results(Shape):
    results: list[_Result] | None = None


class _Allocation(Shape):
    devices: _Results = field(default_factory=_Results)
    node_selector: Raw = ABSENT


class _Consumer(Shape):
    uid: str = ""


class _ClaimStatus(Status):
    allocation: _Allocation | None = None
    reserved_for: list[_Consumer] | None = None


class ResourceClaim(Object):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus | None = None

    def fill(self, record: ObjectRecord) -> None:
        self.spec.fill(record)
        status = self.status or _ClaimStatus()
        allocation = status.allocation or _Allocation()
        held = [each for each in allocation.devices.results or () if not each.admin_access]
        if held:
            whole = {
                (it.driver, it.pool, it.device) for it in held if not re.search(DRA_NOT_WHOLE, it.device)
            }
            _set_accelerators(record, Counter(_resource(driver) for driver, *_ in whole))
        record.devices = ",".join(sorted({f"{each.driver}/{each.pool}/{each.device}" for each in held}))
        record.node = pinned_node(bytes(allocation.node_selector))
        record.reserved_for = ",".join(sorted(each.uid for each in status.reserved_for or ()))


class _TemplateSpec(Shape):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class ResourceClaimTemplate(Object):
    spec: _TemplateSpec = field(default_factory=_TemplateSpec)

    def fill(self, record: ObjectRecord) -> None:
        self.spec.spec.fill(record)


class _Attribute(Shape):
    string: Scalar = None


class _Attributes(Shape):
    """The two attributes that identify a device, under the names that GPU drivers use."""

    type: _Attribute = field(default_factory=_Attribute)
    product_name: _Attribute = field(default_factory=_Attribute)


class _Traits(Shape):
    attributes: _Attributes | None = None
    taints: Raw = ABSENT


class _Device(_Traits):
    name: str = ""
    # Up to v1beta1.
    basic: _Traits | None = None


class _Pool(Shape):
    name: str = ""
    generation: Bytes | None = None
    resource_slice_count: Int32 | None = None


class _SliceSpec(Shape):
    driver: str | None = None
    node_name: str | None = None
    pool: _Pool = field(default_factory=_Pool)
    devices: list[_Device] | None = None


class ResourceSlice(Object):
    spec: _SliceSpec = field(default_factory=_SliceSpec)

    def fill(self, record: ObjectRecord) -> None:
        spec, devices = self.spec, self.spec.devices or []
        record.node, record.driver = spec.node_name or None, spec.driver
        record.pool_generation, record.pool_slices = spec.pool.generation, spec.pool.resource_slice_count
        record.devices = ",".join(sorted(f"{spec.driver}/{spec.pool.name}/{each.name}" for each in devices))
        traits = [each.basic or each for each in devices]
        attributes = [each.attributes or _Attributes() for each in traits]
        record.device_types = _counted([each.type for each in attributes])
        record.device_models = _counted([each.product_name for each in attributes])
        whole = sum(not re.search(DRA_NOT_WHOLE, as_text(each.type.string)) for each in attributes)
        if resource := _resource(spec.driver or ""):
            # Record the resource even with no whole GPUs: a driver that offers only shares of them is still
            # working.
            _set_accelerators(record, Counter({resource: whole} if devices else {}))
        taints = {taint for each in traits for taint in taints_of(bytes(each.taints)).split(",")}
        record.taints = ",".join(sorted(taints - {""}))


def _resource(driver_or_class: str) -> str | None:
    names = (name for mark, name in DRA_RESOURCES.items() if re.search(mark, driver_or_class))
    return None if re.search(DRA_NOT_WHOLE, driver_or_class) else next(names, None)


def _set_accelerators(record: ObjectRecord, counts: Counter[str | None]) -> None:
    known = {name: min(max(count, 0), MOST_DEVICES) for name, count in counts.items() if name}
    record.gpus, record.capacity = min(sum(known.values()), MOST_DEVICES), pack_pairs(known)


def _counted(attributes: list[_Attribute]) -> str:
    return pack_pairs(Counter(redact_message(as_text(each.string)) for each in attributes if each.string))
