"""What came of running a call."""

from dataclasses import dataclass, field

from deskbell.records import Json
from deskbell.records.conversation import CallState
from deskbell.records.theme import Tool
from deskbell.runs.transitions import OUTCOME_UNKNOWN

FAILED = "The tool failed for a technical reason. Tell the user that it is not working at the moment."


@dataclass(frozen=True)
class Outcome:
    state: CallState
    output: str
    error: str = ""
    shown: Json = field(default_factory=dict)


def without_answer(tool: Tool, cause: str) -> Outcome:
    # There is nothing to be in doubt about if the tool changes nothing.
    return Outcome("failed", FAILED, cause) if tool.read_only else Outcome("unknown", OUTCOME_UNKNOWN, cause)
