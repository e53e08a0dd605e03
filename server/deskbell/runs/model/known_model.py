"""What a consumer has found out about one model on one server."""

import re
import time
from collections import deque
from dataclasses import dataclass, field

from deskbell.runs.cap.habits import Habits
from deskbell.runs.model.markup import MarkupFilter
from deskbell.store.values import Values

CONTEXT_SECONDS = 3600  # so that a server which is given a larger context gets to use it
SMALLEST_CONTEXT = 512
RECENT_ANSWERS = 50
# Families that reason in the text, and whose template may open the tag itself.
REASONING_NAME = re.compile(r"deepseek|qwq|qwen-?3|glm|minimax|nemotron|think|reason|\br1\b", re.IGNORECASE)


@dataclass
class KnownModel:
    name: str
    values: Values
    habits: Habits = field(default_factory=Habits)
    # For each recent answer, whether it began with reasoning that had no opening tag.
    _thought_untagged: deque[bool] = field(default_factory=lambda: deque(maxlen=RECENT_ANSWERS))
    _shared_verdict: bool | None = None
    _context: tuple[int, float] | None = None

    def markup_filter(self, may_leave_reasoning: bool) -> MarkupFilter:
        """Hold text back after any such answer, but drop it only if most were: a visitor can provoke one."""
        if recent := list(self._thought_untagged):
            return MarkupFilter(any(recent), is_mostly_untagged=sum(recent) > len(recent) / 2)
        return MarkupFilter(bool(may_leave_reasoning or REASONING_NAME.search(self.name) or self.values.get(self._key)))

    def note_answer(self, had_untagged: bool) -> None:
        """Note how an answer began, and share a new verdict for the first answers of other and later consumers."""
        self._thought_untagged.append(had_untagged)
        verdict = any(self._thought_untagged)
        if verdict != self._shared_verdict and (verdict or len(self._thought_untagged) == RECENT_ANSWERS):
            self.values.set(self._key, "yes" if verdict else "")
            self._shared_verdict = verdict

    @property
    def _key(self) -> str:
        return f"untagged_reasoning:{self.name}"

    @property
    def context_tokens(self) -> int | None:
        return self._context[0] if self._context and time.monotonic() < self._context[1] else None

    def note_context(self, tokens: int) -> None:
        self._context = max(tokens, SMALLEST_CONTEXT), time.monotonic() + CONTEXT_SECONDS
