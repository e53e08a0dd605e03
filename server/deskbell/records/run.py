"""A run: the work of answering one message."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from deskbell.records import Json

Ending = Literal["completed", "incomplete", "failed", "cancelled"]
Status = Literal["queued", "running", "awaiting"] | Ending


@dataclass(frozen=True)
class RunOptions:
    """What the starter of a run chose. Visitors choose none of it."""

    overrides: Json = field(default_factory=dict)  # conf.json keys laid over the theme's
    attended: bool = True  # somebody is there to answer a confirmation
    call_only: bool = False  # the run is one given call, with no model
    max_retries: int | None = None


@dataclass(frozen=True)
class Run:
    id: str
    conversation_id: str
    queue: str
    status: Status
    options: RunOptions
    epoch: int  # rises whenever the run changes hands, and fences out the former holder
    takeovers: int
    retries: int
    text: str  # the answer of the finished steps; once the run has ended, all of it
    error_code: str | None
    error: str | None  # the cause, for the operator
    result: Any
    created_at: float
    ended_at: float | None


class Event(NamedTuple):
    id: int
    kind: str
    data: Json


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
