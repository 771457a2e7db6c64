"""Legal records with extreme values, made from a simulated story."""

import math
import random
import re
import typing
from datetime import UTC, datetime, timedelta, timezone

import msgspec

from tests.engine.stores import simulated
from whypending.ingest.codec import decode_records, encode_records
from whypending.model.records import Listing, Record, Rejected
from whypending.simulate import STORIES, story_fleet

CLUSTER = "odd"
TIMES = [
    datetime(1, 1, 1, tzinfo=UTC),
    datetime(1, 1, 2, tzinfo=timezone(timedelta(hours=14))),
    datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC),
    datetime(1970, 1, 1, tzinfo=UTC),
    datetime(2014, 1, 1, tzinfo=UTC),
    datetime(2199, 12, 31, 23, 59, 59, 999999, tzinfo=UTC),
    datetime(2262, 4, 12, tzinfo=UTC),
    datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
]
WORDS = [
    "", " ", "\0", "\n", "\t\t\t\t", ",", "=", "=,=", ";|", "/", "~", "~/", "@1", "'", '"', "\\", "%", "{0}",
    "$1", "(", "[a-", "*", "-1", "NaN", "1e999", "\u202e\U0001f4a5", "x" * 9000, "a=" * 2000, "Pod", "Node",
    "Workload",
]  # fmt: skip
DIGITS = ["\uff13", "\u0663", "\u00b2", "0", "-1", "9" * 19, "9" * 400, "1.2.3", "2147483647"]
_STAMP = re.compile(r"[0-9]{4}-[0-9-]{5}T[0-9:.]+Z")


def odd_records(seed):
    """A story in which some values are extreme, and for each field of each type a record where it is."""
    chance = random.Random(seed)
    story = sorted(STORIES)[seed % len(STORIES)]
    usual = [msgspec.structs.replace(each, cluster=CLUSTER) for each in simulated(story_fleet(story))[0]]
    # This story has a record of every type of fact, which not all stories do.
    usual += [
        msgspec.structs.replace(each, cluster=CLUSTER) for each in simulated(story_fleet("gang_recreated"))[0]
    ]
    usual += [
        Listing(cluster=CLUSTER, kind="Pod", listed_at=usual[-1].ended_at, uids="a,b"),
        Rejected(cluster=CLUSTER, source="test", position="1", error="unreadable"),
    ]
    share = chance.choice([0.02, 0.1, 0.4])
    records = [
        _with_extreme(each, chance.choice(msgspec.structs.fields(each)), chance)
        if chance.random() < share
        else each
        for each in usual
    ]
    for kind in typing.get_args(Record):
        alike = [each for each in usual if type(each) is kind]
        for field in msgspec.structs.fields(kind):
            records.insert(chance.randrange(len(records)), _with_extreme(chance.choice(alike), field, chance))
    return decode_records(encode_records(records), "test", "seed")


def _with_extreme(record, field, chance):
    kind = msgspec.inspect.type_info(field.type)
    kind, *others = getattr(kind, "types", [kind])
    match kind:
        case msgspec.inspect.StrType():
            choices = _texts(getattr(record, field.name), chance)
        case msgspec.inspect.IntType():
            choices = [kind.ge, -1, 0, kind.le]
        case msgspec.inspect.FloatType():
            choices = [-1.0, 0.0, math.ulp(0), 1.7e308, -1.7e308]
        case msgspec.inspect.BoolType():
            choices = [False, True]
        case _:
            choices = TIMES
    return msgspec.structs.replace(record, **{field.name: chance.choice([*choices, *[None] * len(others)])})


def _texts(usual, chance):
    """An odd word, or the usual text with odd numbers or times in it, so that its parsers are reached."""
    if not usual:
        return WORDS
    stamp = chance.choice(TIMES).isoformat().replace("+00:00", "Z")
    return [
        chance.choice(WORDS),
        usual[: chance.randrange(len(usual))],
        _STAMP.sub(stamp, usual),
        re.sub("[0-9]+", chance.choice(DIGITS), usual),
        re.sub("[0-9]+", lambda found: chance.choice([found[0], chance.choice(DIGITS)]), usual),
    ]
