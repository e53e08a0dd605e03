"""A conversation in which a person is wanted, or has taken over."""

from dataclasses import dataclass
from typing import Literal

HandoverState = Literal["waiting", "held", "closed"]


@dataclass(frozen=True)
class Handover:
    conversation_id: str
    theme: str
    state: HandoverState
    reason: str  # empty if an editor stepped in unasked
    contact: str
    created_at: float
    assignee: str  # an account's name, or empty
    last_role: str  # who wrote last

    @property
    def is_open(self) -> bool:
        return self.state != "closed"
