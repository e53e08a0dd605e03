"""Streams text into the event log: a step's first token at once, the rest in groups, all runs in one commit."""

import logging
import threading
import time
from collections.abc import Iterable

from deskbell.errors import StoreUnavailable
from deskbell.runs.lease import Lease
from deskbell.store import Store

log = logging.getLogger(__name__)
# The more answers stream at once, the larger their groups, which leaves the CPU to those that are starting.
SHORTEST_GROUP_SECONDS, SECONDS_PER_ANSWER, LONGEST_GROUP_SECONDS = 0.05, 0.002, 0.2


class TextWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: dict[Lease, str] = {}
        self._urgent: set[Lease] = set()
        self._lock = threading.Lock()
        self._committing = threading.Lock()
        self._wake = threading.Event()

    def write(self, lease: Lease, text: str, urgent: bool) -> None:
        with self._lock:
            was_idle = not self._unwritten
            self._unwritten[lease] = self._unwritten.get(lease, "") + text
            if urgent:
                self._urgent.add(lease)
        if urgent or was_idle:
            self._wake.set()

    def take_back(self, lease: Lease) -> str:
        """The text not yet written. Nothing more of this run's is on its way to the log afterwards."""
        with self._committing:
            return self._take([lease]).get(lease, "")

    def serve(self, stop: threading.Event) -> None:
        group_at = 0.0
        while not stop.is_set():
            self._wake.wait(max(group_at - time.monotonic(), 0) if self._unwritten else 1)
            self._wake.clear()
            if time.monotonic() >= group_at:
                pause = max(SHORTEST_GROUP_SECONDS, len(self._unwritten) * SECONDS_PER_ANSWER)
                group_at = time.monotonic() + min(pause, LONGEST_GROUP_SECONDS)
                self._commit(self._unwritten)
            else:
                self._commit(self._urgent)

    def _take(self, leases: Iterable[Lease]) -> dict[Lease, str]:
        with self._lock:
            texts = {lease: self._unwritten.pop(lease) for lease in list(leases) if lease in self._unwritten}
            self._urgent.difference_update(texts)
            return texts

    def _commit(self, leases: Iterable[Lease]) -> None:
        with self._committing:
            if not (texts := self._take(leases)):
                return
            try:
                self._store.events.add_texts({(lease.run_id, lease.epoch): text for lease, text in texts.items()})
            except StoreUnavailable as error:
                # Whether the commit happened is unknown, so these runs are handed back and repeat their step.
                log.error("%s", error)
                for lease in texts:
                    lease.interrupt.fire()
