"""The classifier, for messages that are not in a store."""

import re
from collections.abc import Sequence
from itertools import starmap

import polars as pl

from whypending.analytics.classify import classify
from whypending.model.catalogue import Catalogue, signals

# What Kubernetes says of a healthy pod, for lines that were pasted without their reason.
_ROUTINE_MESSAGE = re.compile(
    r"successfully (assigned|pulled)|pulling image|container image .{1,500} already present"
    r"|(created|started|stopping) container|container (created|started)|(created|deleted) pod:"
    r"|triggered scale-up|scale-up: |pod should schedule on|scaled (up|down) replica set"
    r"|status is now: node|registered node|attachvolume\.attach succeeded|waiting for first consumer"
    r"|quota reserved in|admitted by clusterqueue|job completed",
    re.IGNORECASE,
)


def classes_of(messages: Sequence[tuple[str, str]], catalogue: Catalogue) -> list[list[str]]:
    """The classes of each reason and message, the leading one first."""
    # JSON can spell a lone surrogate, which is not UTF-8.
    rows = [[text.encode(errors="replace").decode() for text in pair] for pair in messages]
    frame = pl.DataFrame(rows, schema={"reason": pl.String, "message": pl.String}, orient="row")
    classes: list[list[str]] = classify(frame, catalogue)["classes"].to_list()
    return classes


def is_routine(reason: str, message: str) -> bool:
    """Whether Kubernetes says this of a healthy pod or node."""
    return reason in signals.ROUTINE_REASONS or bool(_ROUTINE_MESSAGE.search(message))


def any_recognised(messages: Sequence[tuple[str, str]], catalogue: Catalogue) -> bool:
    """Whether some line is a failure or a routine Kubernetes message, and not mere prose."""
    return any(starmap(is_routine, messages)) or any(classes_of(messages, catalogue))
