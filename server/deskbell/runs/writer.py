"""Streams text into the event log: a step's first token at once, the rest in groups, all runs in one commit."""

import logging
import threading
import time
from collections.abc import Iterable

from deskbell.errors import StoreUnavailable
from deskbell.runs.lease import Lease
from deskbell.store import Store

log = logging.getLogger(__name__)
GROUP_SECONDS = 0.05
GATHERING_SECONDS = 0.01  # after each commit, so that in a crowd first tokens share one too


class TextWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: dict[Lease, str] = {}
        self._urgent: set[Lease] = set()
        self._lost: set[Lease] = set()  # their text has a gap, so no more of it is written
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

    def take_back(self, lease: Lease) -> str | None:
        """Give back the text not yet written, or None if some was lost. Nothing more of it reaches the log."""
        with self._committing:
            text, is_lost = self._take([lease]).get(lease, ""), lease in self._lost
            self._lost.discard(lease)
            return None if is_lost else text

    def serve(self, stop: threading.Event) -> None:
        group_at = 0.0
        while not stop.is_set():
            self._wake.wait(max(group_at - time.monotonic(), 0) if self._unwritten else 1)
            self._wake.clear()
            if time.monotonic() >= group_at:
                group_at = time.monotonic() + GROUP_SECONDS
                self._commit(self._unwritten)
            else:
                self._commit(self._urgent)
            time.sleep(GATHERING_SECONDS)

    def _take(self, leases: Iterable[Lease]) -> dict[Lease, str]:
        with self._lock:
            texts = {lease: self._unwritten.pop(lease) for lease in list(leases) if lease in self._unwritten}
            self._urgent.difference_update(texts)
            return texts

    def _commit(self, leases: Iterable[Lease]) -> None:
        with self._committing:
            if not (texts := {lease: text for lease, text in self._take(leases).items() if lease not in self._lost}):
                return
            try:
                self._store.events.add_texts({(lease.run_id, lease.epoch): text for lease, text in texts.items()})
            except Exception as error:  # each of these steps writes its whole text when it ends
                log.error("Text could not be streamed. %s", error, exc_info=not isinstance(error, StoreUnavailable))
                self._lost.update(texts)
