"""Masks all text in a bundle that is not known to be public, in a way that keeps the diagnosis the same.

The engine links a node to its group, and a pod to its Deployment, by the words that their names share. So
text is replaced word by word, and a word always gets the same alias.

There are two allow-lists. Names and labels keep only the few words in `public_names`. Messages also keep the
ordinary words in `vocabulary`, since classification reads them.
"""

from collections.abc import Sequence

import msgspec

from whypending.bundle.masking import fields
from whypending.bundle.masking.aliases import Aliases
from whypending.bundle.masking.names import NameMask
from whypending.bundle.masking.prose import ProseMask
from whypending.model.records import Record


def masked(records: Sequence[Record]) -> list[Record]:
    texts = [_texts_of(record) for record in records]
    distinct = dict.fromkeys(item for each in texts for item in each.items())
    names = NameMask(Aliases(text for _, text in distinct))
    # Mask the names first. Messages can then be checked against them, to tell a namespace called `memory`
    # from the ordinary word.
    done = {
        (field, text): fields.mask(field, text, names)
        for field, text in distinct
        if not fields.is_prose(field)
    }
    prose = ProseMask(names)
    done |= {(field, text): prose.mask(text) for field, text in distinct if fields.is_prose(field)}
    return [
        msgspec.structs.replace(record, **{field: done[field, text] for field, text in each.items()})
        for record, each in zip(records, texts, strict=True)
    ]


def _texts_of(record: Record) -> dict[str, str]:
    return {field: value for field, value in msgspec.structs.asdict(record).items() if isinstance(value, str)}
