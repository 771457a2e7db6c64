"""Notices that kubectl prints in place of objects.

They are valid input, and are not failures of a workload.
"""

import re

_NOTHING_TO_SHOW = re.compile(
    r"\s*+(?:No resources found|No events found|No events\.|Defaulted container \""
    # From `-o name`.
    r"|(?:configmap|secret|pod|node|serviceaccount)/[\w.:-]++\s*$)"
)
_NOT_ANSWERED = re.compile(
    r'(?:Error from server \(Forbidden\): )?\S++ (?:"[^"]*+" )?is forbidden: '
    r'User "[^"]*+" cannot (?:list|get|watch) '
    r'|Error from server \(NotFound\): [\w.]++ "[^"]*+" not found$'
    r'|Error from server \(BadRequest\): previous terminated container "'
    r"|error: the server doesn't have a resource type "
)

NOT_ANSWERED = "kubectl could not show something that it was asked for, so this input says nothing of that."


def is_empty_answer(line: str) -> bool:
    return bool(_NOTHING_TO_SHOW.match(line))


def is_refusal_to_show(message: str) -> bool:
    return bool(_NOT_ANSWERED.match(message))
