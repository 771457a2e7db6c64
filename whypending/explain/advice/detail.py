"""What the modules in `details` return."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Detail:
    """What one case adds to its class's standard text.

    Only `lead` and `checks` have their placeholders filled.
    """

    # Replaces the class's summary. It is a template, so it must not contain text from a cluster.
    lead: str | None = None
    facts: Sequence[str | None] = ()
    # Shown before the class's own checks. These are templates too, so pass text from a cluster in `values`.
    checks: Sequence[str] = ()
    # Leave out any of the class's own checks that contain this text.
    without_checks: str | None = None
    # More placeholders for the checks. A check that needs one whose value is null is left out.
    values: Sequence[tuple[str, str | None]] = ()
    # Replaces the class's fix.
    fix: str | None = None
    # Appended to the fix, whether that is the class's or this one.
    afterwards: str | None = None
    yaml: str | None = None
    # It happened once and ended the pod, although its class is usually a wait.
    is_final: bool = False
    # The nodes that the finding is about, if the subject is not on a node.
    nodes: Sequence[str] = ()
    # Caveats for this case, beyond the standard one about kinds that are not on record.
    limits: Sequence[str] = ()
