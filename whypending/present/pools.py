"""The pools that exist now, including those scaled to zero, with how far each may grow."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from whypending.analytics.cluster import templates
from whypending.analytics.cluster.pools import Pools
from whypending.analytics.cluster.templates import Template, growing_parts
from whypending.model import packed
from whypending.model.providers import GPU_MODEL_LABELS
from whypending.sql.client import Reader

_TEMPLATES = f"""
SELECT cluster, coalesce(size, ready), max_size, {", ".join(Template._fields)}
FROM hot.pool_templates WHERE cluster IN $1::VARCHAR[] AND valid_from IS NOT NULL
QUALIFY valid_from = max(valid_from) OVER (PARTITION BY cluster, pool, source) ORDER BY valid_from, subject
"""


class Group(NamedTuple):
    """A node group of a pool: the unit that an autoscaler grows."""

    template: Template
    # Its target size and its maximum, in nodes. None if unknown.
    size: int | None
    max_size: int | None


class Pool(NamedTuple):
    name: str
    templates: templates.Pool
    groups: list[Group]

    @property
    def gpu_model(self) -> str | None:
        labels = (packed.value_of(it.labels, key) for it in self.templates for key in GPU_MODEL_LABELS)
        return next(filter(None, labels), None)


def load(reader: Reader, clocks: Mapping[str, datetime]) -> dict[str, list[Pool]]:
    by_cluster, sizes, latest = defaultdict(list), {}, dict(clocks)
    for cluster, size, max_size, *fields in reader.query(_TEMPLATES, [sorted(clocks)]).rows:
        template = Template(*fields)
        by_cluster[cluster].append(template)
        sizes[cluster, template.pool, template.source] = size, max_size
        # A pool may have changed since the last heartbeat.
        latest[cluster] = max(latest[cluster], template.valid_from)
    return {
        cluster: [
            Pool(name, pool, [Group(it, *sizes[cluster, it.pool, it.source]) for it in growing_parts(pool)])
            for name, pool in Pools(by_cluster[cluster]).at(moment).items()
        ]
        for cluster, moment in latest.items()
    }
