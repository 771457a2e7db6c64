"""Commands that change a store. They run here if no writer holds the file, and otherwise in the writer."""

import logging
from collections.abc import Callable

import msgspec

from whypending.model.errors import ConfigError, StoreHeldError
from whypending.model.settings import Settings
from whypending.model.settings.analysis import RetentionSettings
from whypending.sql.server import request_writer
from whypending.sql.store.database import IS_MERGED, merged_is_read_only
from whypending.writer import remembering, renaming, retention, stores
from whypending.writer.analyzer import Analyzer

log = logging.getLogger(__name__)

Arguments = dict[str, str]


def prune(settings: Settings, *, force: bool, dry_run: bool) -> tuple[int, retention.Losses]:
    """Apply retention now. Returns the number of subjects pruned, and what was to go."""
    with remembering.same_format_reader(settings.db) as reader:
        choice = retention.choose(reader, settings)
        losses = retention.losses(reader, choice.wanted)
    objection = choice.objection()
    if dry_run:
        if objection:
            log.warning("%s It takes effect only with --force.", objection)
        return losses.subjects, losses
    if objection and not force:
        raise ConfigError(f"{objection}\nIt would delete {losses}. Correct [retention], or pass --force.")
    if objection:
        log.warning("From now on the store keeps %s. Deleting %s.", retention.describe(choice.wanted), losses)
    return int(
        _carry_out(settings, "prune", {"retention": msgspec.json.encode(choice.wanted).decode()})
    ), losses


def rebuild(settings: Settings, progress: Callable[[str], None] | None) -> None:
    """Derive the tables again from the facts that are kept."""
    _carry_out(settings, "rebuild", {}, progress)


def rename_cluster(settings: Settings, old: str, new: str) -> None:
    _carry_out(settings, "rename", {"old": old, "new": new})


def remove_cluster(settings: Settings, name: str) -> int:
    """Returns how many pods went with it."""
    return int(_carry_out(settings, "remove", {"name": name}))


def _carry_out(
    settings: Settings, name: str, arguments: Arguments, progress: Callable[[str], None] | None = None
) -> str:
    stores.require(settings.db)
    try:
        analyzer = stores.open_analyzer(settings)
    except StoreHeldError:
        # A writer of another release may take the same request to mean something else.
        with remembering.same_format_reader(settings.db) as reader:
            if reader.query(IS_MERGED).rows:
                raise merged_is_read_only(settings.db) from None
            log.info("Asking the running writer, which uses the settings that it started with")
        return request_writer(settings.db, name, arguments)
    with analyzer:
        reply = CHORES[name](analyzer, arguments)
        analyzer.catch_up(progress)
        for typo in analyzer.typos():
            log.warning("%s", typo)
        return reply


def _prune(analyzer: Analyzer, arguments: Arguments) -> str:
    return str(analyzer.prune(msgspec.json.decode(arguments["retention"], type=RetentionSettings)))


def _rebuild(analyzer: Analyzer, _arguments: Arguments) -> str:
    analyzer.start_rebuild()
    return ""


def _rename(analyzer: Analyzer, arguments: Arguments) -> str:
    with analyzer.transaction() as clusters:
        return renaming.rename(analyzer.store, clusters, arguments["old"], arguments["new"]).cluster


def _remove(analyzer: Analyzer, arguments: Arguments) -> str:
    with analyzer.transaction() as clusters:
        return str(renaming.remove(analyzer.store, clusters, arguments["name"]))


# What the writer runs for each request. The caller replies only once the analyzer has finished the work.
CHORES: dict[str, Callable[[Analyzer, Arguments], str]] = {
    "prune": _prune,
    "rebuild": _rebuild,
    "rename": _rename,
    "remove": _remove,
}
