"""What a consumer has found out about one model on one server."""

import time
from dataclasses import dataclass, field

from deskbell.runs.cap.habits import Habits

CONTEXT_SECONDS = 3600  # so that a server which is given a larger context gets to use it
SMALLEST_CONTEXT = 512


@dataclass
class KnownModel:
    habits: Habits = field(default_factory=Habits)
    thinks_untagged: bool = False  # its last answer began with reasoning that had no opening tag
    _context: tuple[int, float] | None = None

    @property
    def context_tokens(self) -> int | None:
        return self._context[0] if self._context and time.monotonic() < self._context[1] else None

    def note_context(self, tokens: int) -> None:
        self._context = max(tokens, SMALLEST_CONTEXT), time.monotonic() + CONTEXT_SECONDS
