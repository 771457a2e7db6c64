"""Turns the clouds' JSON replies into statements, whether they came from an SDK or were pasted from a CLI."""

from whypending.ingest.cloud.replies import aws, azure, gcp
from whypending.ingest.cloud.statements import Statement
from whypending.model.catalogue import Catalogue

_FORMS = (*aws.FORMS, *gcp.FORMS, *azure.FORMS)


def read_reply(value: object, catalogue: Catalogue) -> list[Statement] | None:
    """The statements in a reply, in its list, or in one element.

    `None` if the value is not a cloud's reply.
    """
    if not isinstance(value, dict | list) or (isinstance(value, dict) and "metadata" in value):
        return None
    for form in _FORMS:
        if (elements := form.elements_of(value)) is not None:
            return form.read_all(elements, catalogue)
    return None
