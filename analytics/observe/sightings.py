"""What the readers of each kind of fact hand to `signals.py`."""

from whypending.analytics.columns import Columns

# Something that was said of a subject. `failure_class` is set where the reader already knows it, and
# `usual_class` holds if no pattern does. It is `undated` if no watcher saw it.
SIGHTINGS = Columns(
    "subject cluster kind namespace? name uid reason message tolerations? node_group? failure_class? "
    "usual_class?",
    times="at until?",
    flags="standing? due? undated?",
    counts="size_from? size_to?",
)
# A sign that trouble is over. It `ends` faults that block a `start`, `all` of them, or the subject's `life`.
RECOVERIES = Columns("subject ends", times="at")
