"""A consumer: takes runs from its queues, gives each a thread, and keeps their leases alive.

The code is plain and blocking. Under gevent its threads are greenlets.
"""

import contextlib
import itertools
import logging
import secrets
import threading
import time
from collections.abc import Callable

from deskbell.errors import StoreUnavailable
from deskbell.providers.step import Interrupted
from deskbell.providers.wire import Lines
from deskbell.runs import loop, reaper, retention, warmup
from deskbell.runs.aside import aside
from deskbell.runs.chores import ChoreWorker
from deskbell.runs.indexers import WATCH_SECONDS, Indexers, request_daily
from deskbell.runs.job import Engine
from deskbell.runs.lease import Leases
from deskbell.runs.writer import TextWriter
from deskbell.site import Site
from deskbell.store.chores import CHORES_BELL
from deskbell.store.database import Listener
from deskbell.store.runs import CONTROL_BELL
from deskbell.tools.host import Hosts

log = logging.getLogger(__name__)
RUNS_AT_ONCE = 1000
BATCH_RUNS_AT_ONCE = 32  # on a queue that no theme and no setting names
TICK_SECONDS = 1
SWEEP_SECONDS = 60
COMPACT_SECONDS = 5
TIDY_SECONDS = 2
GRACE_SECONDS = 3
CHORE_GRACE_SECONDS = 10


class Consumer:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.queues: list[str] = []
        self._id = secrets.token_hex(8)
        self._leases = Leases(site.store, site.settings.lease_seconds)
        self._draining = threading.Event()
        self._stopped = threading.Event()
        hosts = Hosts(site.directory, site.settings.environment)
        self._engine = Engine(site, hosts, Lines(), TextWriter(site.store), Indexers(site), self._draining)
        self._chores = ChoreWorker(self._engine, self._leases.seconds)
        control = site.store.database.listen(CONTROL_BELL)
        chores = site.store.database.listen(CHORES_BELL)

        def watch_control() -> None:
            with contextlib.closing(control):
                self._repeat(lambda: self._leases.interrupt_lost(control.wait(TICK_SECONDS) or None), 0)

        def watch_chores() -> None:
            with contextlib.closing(chores):
                self._repeat(lambda: self._start_chores(chores), 0)

        _spawn(watch_control)
        _spawn(watch_chores)
        _spawn(lambda: self._engine.writer.serve(self._stopped))
        _spawn(lambda: self._repeat(self._stay_alive, self._leases.seconds / 5))
        _spawn(lambda: self._repeat(self._reap, TICK_SECONDS))

    def warm_up(self) -> None:
        warmup.warm_up(self.site, self._engine.lines)

    def keep_house(self) -> None:
        """For a consumer that is there to stay: see to retention and the search indexes, now and from now on."""
        _spawn(lambda: self._repeat(lambda: retention.sweep(self.site), SWEEP_SECONDS, first_pause=0))
        _spawn(lambda: self._repeat(lambda: aside(self.site.store.database.tidy), TIDY_SECONDS))
        _spawn(lambda: self._repeat(lambda: reaper.compact(self.site), COMPACT_SECONDS))
        _spawn(lambda: self._repeat(self._engine.indexers.watch, WATCH_SECONDS, first_pause=0))

    def serve(self, name: str, at_once: int | None = None, own_worker: bool = True) -> None:
        """Take this queue's runs from now on. Under `huey_consumer`, Huey brings the worker."""
        if name in self.queues:
            return
        at_once = at_once or (RUNS_AT_ONCE if name in self.site.named_queues() else BATCH_RUNS_AT_ONCE)
        places = threading.Semaphore(at_once)

        def on_run(run_id: str) -> None:
            places.acquire()
            _spawn(lambda: self._take(run_id, name, places))

        queue = self.site.queues[name]
        queue.on_run = on_run
        queue.on_hour = lambda: request_daily(self.site)
        self.queues.append(name)
        if own_worker:
            _spawn(lambda: queue.consume(self._draining))
            if name in self.site.named_queues():
                _spawn(lambda: queue.schedule(self._draining))
        self._stay_alive()

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Give answers a moment to finish, hand the rest back, and let every running function end."""
        if self._draining.is_set():
            return
        self._draining.set()
        self._engine.indexers.close()
        self._leases.wait_until_none(grace)
        for lease in self._leases.all():
            lease.interrupt.fire()
        self._leases.wait_until_none(None)
        with contextlib.suppress(StoreUnavailable):  # a command may be the only consumer there ever is
            self._chores.start_due(self.queues)
        self._chores.wait_until_idle(CHORE_GRACE_SECONDS)
        self._stopped.set()
        self._engine.hosts.close()
        with contextlib.suppress(StoreUnavailable):
            self.site.store.consumers.leave(self._id)

    def _take(self, run_id: str, queue: str, places: threading.Semaphore) -> None:
        try:
            if self._draining.is_set():
                self.site.queues.send(queue, run_id)
            elif run := self.site.store.runs.claim(run_id, self._leases.seconds):
                with self._leases.keeping(run) as lease, contextlib.suppress(Interrupted):
                    loop.work(self._engine, lease, run)
        except StoreUnavailable as error:
            log.error("%s waits for the reaper. %s", run_id, error, extra={"run_id": run_id})
        finally:
            places.release()

    def _stay_alive(self) -> None:
        with self.site.store.transaction():
            self._leases.renew()
            self._chores.renew()
            if not self._stopped.is_set():
                self.site.store.consumers.announce(self._id, self.queues, self._leases.seconds)
        self._leases.interrupt_lost()

    def _start_chores(self, bell: Listener) -> None:
        bell.wait(TICK_SECONDS)
        if self.queues and not self._draining.is_set():
            self._chores.start_due(self.queues)

    def _reap(self) -> None:
        if self.queues and not self._draining.is_set():
            reaper.reap(self.site, self.queues)

    def _repeat(self, action: Callable[[], None], pause: float, first_pause: float | None = None) -> None:
        pauses = itertools.chain([pause if first_pause is None else first_pause], itertools.repeat(pause))
        while not self._stopped.wait(next(pauses)):
            try:
                action()
            except StoreUnavailable as error:
                log.error("%s", error)
                time.sleep(TICK_SECONDS)
            except Exception:
                log.exception("The consumer's housekeeping failed, and will try again.")
                time.sleep(TICK_SECONDS)


def _spawn(action: Callable[[], None]) -> None:
    threading.Thread(target=action, daemon=True).start()
