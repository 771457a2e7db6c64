"""Until when each kind was looked at."""

from datetime import timedelta

from whypending.explain.advice.cases import Case
from whypending.sql.client import Reader

# A watch's coverage trails the clock by a heartbeat or two.
_LAG = timedelta(minutes=5)
_UNTIL = """
SELECT cluster, kind, bool_or(watched), max(ended_at), max(ended_at) FILTER (watched AND namespace IS NULL)
FROM work.coverage GROUP BY ALL
"""


class Coverage:
    def __init__(self, reader: Reader) -> None:
        found = reader.query(_UNTIL).rows
        self.watched_clusters = {cluster for cluster, _, is_watched, *_ in found if is_watched}
        self._until = {(cluster, kind): until for cluster, kind, _, *until in found}

    def has(self, case: Case, kind: str, *, wholly: bool = False) -> bool:
        """`wholly` asks for a watch of every namespace."""
        until = self._until.get((case.cluster, kind), (None, None))[wholly]
        return until is not None and (case.moment is None or until + _LAG >= case.moment)
