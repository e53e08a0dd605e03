"""Repeats a process's own upkeep. Huey's periodic tasks cannot do that: they reach one machine, once a minute."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable

from deskbell.blocking import spawn
from deskbell.errors import StoreUnavailable
from deskbell.store.database import Listener

log = logging.getLogger(__name__)
POLL_SECONDS = 1
PAUSE_AFTER_ERROR_SECONDS = 1


class Timers:
    def __init__(self, stopped: threading.Event) -> None:
        self._stopped = stopped

    def every(self, seconds: float, action: Callable[[], None], from_now: bool = False) -> None:
        spawn(lambda: self._repeat(action, 0 if from_now else seconds, seconds))

    def on_notification(self, listener: Listener, action: Callable[[set[str]], None]) -> None:
        """Call `action` with each notification's words, and with none every second in case one was lost."""

        def watch() -> None:
            with contextlib.closing(listener):
                self._repeat(lambda: action(listener.wait(POLL_SECONDS)), 0, 0)

        spawn(watch)

    def _repeat(self, action: Callable[[], None], first_pause: float, later_pause: float) -> None:
        pause = first_pause
        while not self._stopped.wait(pause):
            pause = later_pause
            try:
                action()
            except Exception as error:
                log.error(
                    "Upkeep failed, and is tried again. %s", error, exc_info=not isinstance(error, StoreUnavailable)
                )
                time.sleep(PAUSE_AFTER_ERROR_SECONDS)
