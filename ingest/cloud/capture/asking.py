"""One check on a scale-up: reads the group's history, then its machines that have not joined, then their
logs."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from whypending.ingest.cloud.capture import clouds
from whypending.ingest.cloud.capture.agenda import Agenda, Look, ScaleUp
from whypending.ingest.cloud.capture.budget import Budget
from whypending.ingest.cloud.capture.clouds import Call, Cloud, Machine, NotReadError, Trouble
from whypending.ingest.cloud.replies.forms import Json, log_statements, text
from whypending.ingest.cloud.statements import Statement
from whypending.model.catalogue import Catalogue
from whypending.model.records import BOOT_LOG, CLOUD_ERROR, NOT_READ, NOTHING_FOUND
from whypending.model.settings.clusters import CloudAccess

log = logging.getLogger(__name__)

MOST_PAGES = 3
MOST_MACHINES = 3
_MOST_ERRORS = 5
# The autoscaler writes its event after the cloud has answered, and the two clocks differ.
_SLACK = timedelta(seconds=30)
# After one of these errors, skip the check's remaining calls, which would fail the same way.
_ENDS_THE_LOOK = ("no_extra", "no_credentials", "throttled", "budget")
_HISTORY, _MACHINES, _MACHINE, _LOG = (
    "The group's history",
    "The list of the group's machines",
    "The machine's state",
    "The machine's boot log",
)


class Asker:
    """Queries the cloud for one cluster. Each error becomes a statement that says what could not be read."""

    def __init__(
        self,
        cluster: str,
        access: CloudAccess,
        agenda: Agenda,
        catalogue: Catalogue,
        clock: Callable[[], datetime],
        outcomes: Counter[str],
    ) -> None:
        self.budget = Budget()
        self._cluster = cluster
        self._access = access
        self._nodes = agenda.nodes
        self._catalogue = catalogue
        self._clock = clock
        self._outcomes = outcomes
        self._cloud: Cloud | None = None
        self._warned: set[str] = set()
        # The errors of the current check.
        self._troubles: list[Statement] = []
        self._has_ended = False

    def ask(self, look: Look) -> list[Statement]:
        scale_up = look.scale_up
        self._troubles, self._has_ended = [], False
        found: list[Statement] = []
        try:
            self._cloud = self._cloud or clouds.connect(
                self._access, self._nodes.provider_id or scale_up.provider_id
            )
        except NotReadError as error:
            self._note(error.trouble, "The cloud's evidence")
        else:
            cloud = self._cloud
            found += self._read_history(cloud, scale_up)
            if look.knows_nodes or scale_up.provider_id:
                found += self._read_machines(cloud, look)
            else:
                self._say(f"{_MACHINES} was not read, as the cluster's Nodes are not being watched.")
        scale_up.has_cause |= any(each.reason in (BOOT_LOG, CLOUD_ERROR) for each in found)
        return [
            each._replace(
                machine=each.machine or scale_up.provider_id,
                group=scale_up.group,
                at=max(each.at or scale_up.at, scale_up.at),
            )
            for each in dict.fromkeys((*found, *self._troubles))
        ]

    def _read_history(self, cloud: Cloud, scale_up: ScaleUp) -> list[Statement]:
        if not scale_up.group:
            return []
        since = scale_up.at - _SLACK
        entries = self._read(cloud, cloud.history(scale_up.group, since, self._clock()), scale_up, _HISTORY)
        if entries is None:
            return []
        errors = [
            error
            for error in cloud.history_form.failures(entries, self._catalogue)
            if error.at and error.at >= since and not (error.machine and self._nodes.has(error.machine))
        ]
        # A group retries many times, so keep only the first occurrence of each error.
        firsts: dict[str, Statement] = {}
        for error in sorted(errors, key=lambda error: error.at or since):
            firsts.setdefault(error.message, error)
        nothing = Statement(NOTHING_FOUND, cloud.history_form.nothing_found)
        return list(firsts.values())[:_MOST_ERRORS] or [nothing]

    def _read_machines(self, cloud: Cloud, look: Look) -> Iterator[Statement]:
        scale_up = look.scale_up
        missing = self._find_missing(cloud, scale_up)
        if missing == [] and look.is_overdue and not (scale_up.has_seen_machine or scale_up.has_cause):
            self._say("The cloud lists no machine of this scale-up. None was made, or it was already gone.")
        for machine, element in (missing or [])[:MOST_MACHINES]:
            found = cloud.machine_form.failures([element], self._catalogue)
            # Read the boot log only if the launch did not fail: a machine that never ran has no log.
            if not found and look.is_overdue:
                found = self._read_log(cloud, machine, scale_up)
            scale_up.has_seen_machine |= any(each.reason != NOT_READ for each in found)
            yield from (each._replace(machine=machine.id, at=machine.launched_at) for each in found)

    def _find_missing(self, cloud: Cloud, scale_up: ScaleUp) -> list[tuple[Machine, Json]] | None:
        """The scale-up's machines that have not joined, oldest first and terminated ones last.

        None if unreadable.
        """
        if scale_up.group:
            elements = self._read(cloud, cloud.machines_of(scale_up.group), scale_up, _MACHINES)
        elif call := cloud.machine(scale_up.provider_id or ""):
            elements = self._read(cloud, call, scale_up, _MACHINE)
        else:
            return [(Machine(scale_up.provider_id or ""), {})]
        if elements is None:
            return None
        missing = [
            (machine, element)
            for machine, element in ((cloud.identify(element), element) for element in elements)
            if machine.id
            and not self._nodes.has(machine.id)
            and (machine.launched_at or scale_up.at) >= scale_up.at - _SLACK
        ]
        return sorted(missing, key=lambda each: (each[0].is_gone, each[0].launched_at or scale_up.at))

    def _read_log(self, cloud: Cloud, machine: Machine, scale_up: ScaleUp) -> list[Statement]:
        if not (call := cloud.boot_log(machine)):
            return [Statement(NOTHING_FOUND, "The machine's status was read, and shows no cause.")]
        if not (replies := self._read(cloud, call, scale_up, _LOG, machine)):
            return []
        boot_log = text(replies[0], "log")
        if machine.is_gone and not boot_log.strip():
            self._note_of(scale_up, "gone", _LOG, call, machine)
            return []
        return log_statements(boot_log, self._catalogue, machine.id)

    def _read(
        self, cloud: Cloud, call: Call, scale_up: ScaleUp, what: str, machine: Machine | None = None
    ) -> list[Json] | None:
        """The elements of a call's first pages, or `None` if nothing could be read."""
        elements: list[Json] = []
        token = None
        for _ in range(MOST_PAGES):
            if self._has_ended:
                return None
            try:
                if not self.budget.spend(scale_up.group or scale_up.claims_pool, self._clock()):
                    raise NotReadError("budget")
                page = clouds.fetch(cloud, call, token)
            except NotReadError as error:
                self._note_of(scale_up, error.trouble, what, call, machine)
                return elements or None
            self._outcomes["ok"] += 1
            elements += page.elements
            if not (token := page.next_token):
                return elements
        self._say(f"{what} is long, and only its first {MOST_PAGES} pages were read.")
        return elements

    def _note_of(
        self, scale_up: ScaleUp, trouble: Trouble, what: str, call: Call, machine: Machine | None
    ) -> None:
        # Do not report a machine as gone if an earlier check has already read it.
        if trouble == "gone" and scale_up.has_seen_machine:
            self._outcomes[trouble] += 1
        else:
            self._note(trouble, what, call.permission, machine)

    def _note(
        self, trouble: Trouble, what: str, permission: str = "", machine: Machine | None = None
    ) -> None:
        reason = clouds.reason_for(trouble, self._access, permission)
        self._say(f"{what} was not read, as {reason}.", machine)
        self._outcomes[trouble] += 1
        self._has_ended = trouble in _ENDS_THE_LOOK
        if trouble == "throttled":
            self.budget.back_off(self._clock())
        elif trouble == "no_credentials":
            # An SDK looks for credentials only when its client is created, so create a new one next time.
            self._cloud = None
        if reason not in self._warned:
            self._warned.add(reason)
            log.warning("%s: %s was not read, as %s.", self._cluster, what.lower(), reason)

    def _say(self, sentence: str, machine: Machine | None = None) -> None:
        where = (machine.id, None, machine.launched_at) if machine else (None, None, None)
        self._troubles.append(Statement(NOT_READ, sentence, *where))
