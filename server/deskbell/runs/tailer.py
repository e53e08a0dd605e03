"""Reads the event log for every follower in a process, with one query per notification."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator

from deskbell.blocking import spawn
from deskbell.errors import StoreUnavailable
from deskbell.records.run import Event
from deskbell.store import Store
from deskbell.store.database import Listener
from deskbell.store.events import EVENTS_CHANNEL

log = logging.getLogger(__name__)
POLL_SECONDS = 1
LINGER_SECONDS = 60


class Follower:
    """One reader of a run's events."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self.run_id = run_id
        self.seen = 0
        self.inbox = queue.SimpleQueue[list[Event]]()

    def batches(self, quiet_seconds: float) -> Iterator[list[Event]]:
        """Yield the events up to `done`, and an empty batch after each quiet spell. Stop if the run is erased."""
        while True:
            events = []
            with contextlib.suppress(queue.Empty):
                events = self.inbox.get(timeout=quiet_seconds)
            while not self.inbox.empty():
                events += self.inbox.get()
            if not events and self._store.runs.get(self.run_id) is None:
                return
            yield events
            if events and events[-1].kind == "done":
                return


class Tailer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._followers: dict[str, set[Follower]] = {}
        self._lock = threading.Lock()
        self._is_tailing = False

    def follow(self, run_id: str, quiet_seconds: float) -> Generator[list[Event], None, None]:
        """Yield all of a run's events, as `Follower.batches` does."""
        with self.following(run_id) as follower:
            yield from follower.batches(quiet_seconds)

    @contextlib.contextmanager
    def following(self, run_id: str, has_begun: bool = True) -> Iterator[Follower]:
        """Follow a run from its first event. One that is yet to be stored has no backlog to read."""
        follower = Follower(self._store, run_id)
        with self._lock:
            if not self._is_tailing:
                # Listening starts before the backlog is read, so no notification falls between the two.
                listener = self._store.database.listen(EVENTS_CHANNEL)
                spawn(lambda: self._tail(listener))
                self._is_tailing = True
            self._followers.setdefault(run_id, set()).add(follower)
        try:
            if has_begun:
                self._deliver(self._store.events.after({run_id: 0}).get(run_id, []), [follower])
            yield follower
        finally:
            with self._lock:
                self._followers[run_id].remove(follower)
                if not self._followers[run_id]:
                    del self._followers[run_id]

    def _tail(self, listener: Listener) -> None:
        poll_at = needed_at = time.monotonic()
        with contextlib.closing(listener):
            while True:
                now = time.monotonic()
                with self._lock:
                    if self._followers:
                        needed_at = now
                    elif now > needed_at + LINGER_SECONDS:
                        self._is_tailing = False
                        return
                try:
                    notified = listener.wait(POLL_SECONDS)
                    if is_poll_due := time.monotonic() >= poll_at:
                        poll_at = time.monotonic() + POLL_SECONDS
                    self._read(notified, is_poll_due)
                except Exception as error:  # every stream of this process depends on this loop
                    log.error("Events could not be read. %s", error, exc_info=not isinstance(error, StoreUnavailable))
                    time.sleep(POLL_SECONDS / 10)

    def _read(self, notified: set[str], is_poll_due: bool) -> None:
        with self._lock:
            due = self._followers.keys() if is_poll_due else notified & self._followers.keys()
            waiting = {run_id: list(self._followers[run_id]) for run_id in due}
        found = self._store.events.after({run_id: min(f.seen for f in waiting[run_id]) for run_id in waiting})
        for run_id, events in found.items():
            self._deliver(events, waiting[run_id])
        # A notification with nothing to read may be an erasure, which takes its own `done` with it.
        for run_id in (notified & waiting.keys()) - found.keys():
            if self._store.runs.get(run_id) is None:
                for follower in waiting[run_id]:
                    follower.inbox.put([])

    def _deliver(self, events: list[Event], followers: list[Follower]) -> None:
        with self._lock:
            for follower in followers:
                if fresh := [event for event in events if event.id > follower.seen]:
                    follower.seen = fresh[-1].id
                    follower.inbox.put(fresh)
