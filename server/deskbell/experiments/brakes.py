"""What holds an experiment back: its spending limit, a refusal by the provider, and Ctrl-C."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from deskbell.experiments.folder import Folder
from deskbell.providers.step import Interrupt, Interrupted


class TrialFailed(Exception):
    """This trial has no answer to check. The others go on."""


class Brakes:
    def __init__(self, folder: Folder, max_usd: float) -> None:
        self.reason = ""  # why the experiment stopped early
        self._folder = folder
        self._max_usd = max_usd
        self._held: list[float] = []
        self._interrupts: list[Interrupt] = []
        self._working: set[str] = set()
        self._changed = threading.Condition()

    def stop(self, reason: str) -> None:
        """Nothing new is sent. What is under way is paid for, so it may finish."""
        with self._changed:
            self.reason = self.reason or reason
            self._changed.notify_all()

    def cut(self) -> None:
        for interrupt in self._interrupts:
            interrupt.fire()

    def new_interrupt(self) -> Interrupt:
        self._interrupts.append(interrupt := Interrupt())
        return interrupt

    def sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.reason, seconds)

    def note_answer(self, asker: str) -> None:
        self._working.add(asker)

    def note_refusal(self, asker: str, status: int, message: str) -> None:
        """Where a model has answered before, a bad request is one case's fault. Anything else is everyone's."""
        if asker not in self._working or status not in (0, 400, 413, 422):
            self.stop(message)

    def stop_at_limit(self, needed: str) -> None:
        self.stop(
            f"${self._folder.spent_usd:.4f} of the spending limit of ${self._max_usd:g} is used, and {needed}. "
            'Raise "max_usd", lower the output limit ("max_completion_tokens" in "ai_config"), '
            'or state the model\'s "prices" if they are lower.'
        )

    @contextmanager
    def spending(self, usd: float, at_least: float) -> Iterator[float]:
        """Set money aside until the block has recorded what it spent. Waits if other requests hold it.

        A request that is alone makes do with all that is left, if that is `at_least`.
        """
        with self._changed:
            self._changed.wait_for(lambda: self.reason or not self._held or usd <= self._free())
            if at_least > self._free():
                self.stop_at_limit(f"the next request could cost ${usd:.4f}")
            if self.reason:
                raise Interrupted
            usd = min(usd, self._free())
            self._held.append(usd)
        try:
            yield usd
        finally:
            with self._changed:
                self._held.remove(usd)
                self._changed.notify_all()

    def _free(self) -> float:
        return max(0, self._max_usd - self._folder.spent_usd - sum(self._held))
