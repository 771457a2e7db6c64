"""Volume claims, and the storage classes that exist."""

from whypending.explain import wording
from whypending.explain.advice.detail import Detail
from whypending.explain.load.cases import Case
from whypending.explain.load.rows import ObjectState
from whypending.explain.load.surroundings import Surroundings
from whypending.model import packed

_CLAIM = "PersistentVolumeClaim"
_DESCRIBE = "kubectl describe pvc -n {namespace} {claim}"
_ABSENT = r'(?i)persistentvolumeclaims? "([^"]+)" not found'
_HELD = r"(?i)(multi-attach|already (?:exclusively )?(?:attached|used|being used|in use)|VolumeInUse)"
_RELEASE = (
    "If another pod still holds the volume, let it finish first. If its node is gone, ask the platform team "
    "to detach the volume."
)


def _claims(case: Case) -> list[str]:
    if case.kind == _CLAIM and case.name:
        return [case.name]
    named = wording.search(r'(?i)persistentvolumeclaims? "([^"]+)"', case.messages)
    return list(dict.fromkeys([*([named] if named else []), *packed.items(case.needs.volume_claims)]))


def _class_name(storage_class: ObjectState) -> str:
    is_default = packed.pairs(storage_class.details).get("default", "").lower() == "true"
    return f"{storage_class.name} (default)" if is_default else str(storage_class.name)


def unbound(case: Case, around: Surroundings) -> Detail:
    names = _claims(case)
    waiting = [c for name in names if (c := around.named(case, _CLAIM, name)) and c.phase != "Bound"]
    state = "is not bound" if case.is_open else "was not bound"
    lead = f"Volume claim {{name}} {state}." if case.kind == _CLAIM and case.name else None
    if absent := wording.search(_ABSENT, [case.message]):
        others = [claim.name for claim in around.objects(case, _CLAIM) if claim.name]
        there = f"; the namespace has {wording.named('claim', others, 8)}" if others else ""
        return Detail(
            facts=[f"Claim {absent} does not exist{there}.", _classes_there(case, around)],
            fix=f"Create claim {absent} in the pod's namespace, or correct claimName in {case.template}.",
        )
    name = waiting[0].name if waiting else next(iter(names), None)
    wanted = (waiting[0].storage_class if waiting else None) or wording.search(
        r'(?i)storageclass(?:\.storage\.k8s\.io)? "([^"]+)"', case.messages
    )
    classes = around.objects(case, "StorageClass")
    said_missing = any(f'"{wanted}" not found' in message for message in case.messages)
    is_missing = wanted and (said_missing or classes) and all(each.name != wanted for each in classes)
    claim = f"claim {name}" if name else "the claim"
    fix = None
    if is_missing:
        choice = wording.listed((str(each.name) for each in classes), 12, "or") or "one that exists"
        facts = [f"{wording.capitalised(claim)} asks for storage class {wanted}, which does not exist."]
        fix = (
            f"Recreate {claim} with storageClassName set to {choice}; the field cannot be changed, and a "
            "claim that was never bound holds no data. "
            f"Or ask the platform team to create storage class {wanted}."
        )
    elif waiting:
        of_class = f"storage class {wanted}" if wanted else "no storage class"
        facts = [f"Claim {name}, with {of_class}, is {waiting[0].phase or 'not bound'}."]
    else:
        facts = [f"It uses {wording.named('claim', names)}."] if names and case.kind == "Pod" else []
    said = None if is_missing else wording.says("The message", case.message)
    return Detail(
        lead=lead,
        facts=[*facts, _classes_there(case, around), said],
        checks=[_DESCRIBE],
        values=[("claim", name)],
        fix=fix,
    )


def _classes_there(case: Case, around: Surroundings) -> str | None:
    classes = [_class_name(each) for each in around.objects(case, "StorageClass")]
    return f"The storage classes that exist: {wording.listed(classes, 12)}." if classes else None


def unreachable(case: Case, around: Surroundings) -> Detail:
    names = _claims(case)
    described = [
        f"{name} (storage class {claim.storage_class})"
        if (claim := around.named(case, _CLAIM, name)) and claim.storage_class
        else name
        for name in names
    ]
    where = f" on node {case.node}" if case.node else ""
    fix = _RELEASE if case.cause == "volume_mount_failed" and wording.search(_HELD, case.messages) else None
    if case.named_owner == "workload":
        fix = f"Correct the hostPath or its type in {case.template}, or select nodes that have that path."
    return Detail(
        facts=[
            f"It uses {wording.named('claim', described)}{where}." if names else None,
            wording.says("The message", case.message),
        ],
        checks=[_DESCRIBE],
        values=[("claim", next(iter(names), None))],
        fix=fix,
    )
