"""Settings that match nothing on record, and so are probably mistyped."""

from collections.abc import Iterator

from whypending.model.settings import Settings
from whypending.model.settings.keys import nearest
from whypending.sql.client import Reader

_POD_LABELS = """(
    SELECT labels FROM {0}.pod_lives WHERE labels IS NOT NULL
    UNION ALL SELECT labels FROM {0}.object_states WHERE labels IS NOT NULL)"""
_NODE_LABELS = "(SELECT labels FROM {0}.node_states WHERE labels IS NOT NULL)"


def find(reader: Reader, settings: Settings) -> Iterator[str]:
    """A sentence for each. A store with nothing to match against shows none."""
    analysis = settings.analysis
    for setting, key, source, owner in (
        ("team_label", analysis.team_label, _POD_LABELS, "pod, job or namespace"),
        ("node_group_label", analysis.node_group_label, _NODE_LABELS, "node"),
    ):
        if key and (others := _other_keys(reader, source, key)) is not None:
            hint = _hint(key, others)
            yield f"analysis.{setting} is {key!r}, and no {owner} on record has that label.{hint}"
    known = [name for (name,) in reader.query("SELECT cluster FROM work.clusters").rows]
    # A shard's settings may name the clusters of every shard.
    if known and settings.kafka.shard_of()[1] == 1:
        for name in sorted(settings.clusters.keys() - known):
            yield f"[clusters.{name}] matches no cluster on record, so it has no effect.{_hint(name, known)}"


def _other_keys(reader: Reader, source: str, key: str) -> list[str] | None:
    """Some keys that labels do have, or `None` if one has this key or no labels are on record."""
    everywhere = source.format("work")
    has_key = f"SELECT 1 FROM {everywhere} WHERE contains(',' || labels, ',' || $1::VARCHAR || '=') LIMIT 1"
    if reader.query(has_key, [key]).rows or not reader.query(f"FROM {everywhere} LIMIT 1").rows:
        return None
    keys = f"SELECT DISTINCT unnest(regexp_extract_all(labels, '([^,=]+)=', 1)) FROM {source.format('hot')}"
    return [other for (other,) in reader.query(f"{keys} LIMIT 10000").rows]


def _hint(name: str, known: list[str]) -> str:
    meant = nearest(name, known, 0.7)
    return f" Did you mean {meant!r}?" if meant else ""
