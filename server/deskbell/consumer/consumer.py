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

from deskbell.blocking import run_blocking
from deskbell.consumer import reaper, warmup
from deskbell.consumer.outbox import OutboxWorker
from deskbell.errors import StoreUnavailable
from deskbell.knowledge.indexers import WATCH_SECONDS, Indexers
from deskbell.providers.step import Interrupted
from deskbell.runs import loop
from deskbell.runs.calls import descriptions
from deskbell.runs.cap.limit import SpendingLimit
from deskbell.runs.cap.sizes import Sizes
from deskbell.runs.job import Engine
from deskbell.runs.lease import Leases
from deskbell.runs.retrieval.embedding import Embedding
from deskbell.runs.writer import TextWriter
from deskbell.service.archive import retention
from deskbell.site import Site
from deskbell.store.outbox import OUTBOX_CHANNEL
from deskbell.store.runs import CONTROL_CHANNEL
from deskbell.tools.host import Hosts
from deskbell.tools.inspector import Inspector

log = logging.getLogger(__name__)
RUNS_AT_ONCE = 1000
BATCH_RUNS_AT_ONCE = 32  # on a queue that no theme and no setting names
TICK_SECONDS = 1
SWEEP_SECONDS = 60
COMPACT_SECONDS = 5
TIDY_SECONDS = 2
DAILY_SECONDS = 23.5 * 3600  # it is looked at hourly
GRACE_SECONDS = 3
OUTBOX_GRACE_SECONDS = 10


class Consumer:
    def __init__(self, site: Site, limit: SpendingLimit | None = None) -> None:
        self.site = site
        self.queues: list[str] = []
        self._id = secrets.token_hex(8)
        self._leases = Leases(site.store, site.settings.lease_seconds)
        self._draining = threading.Event()
        self._stopped = threading.Event()
        hosts = Hosts(site.directory, site.settings.environment)
        indexers = Indexers(site.directory, site.library)
        writer = TextWriter(site.store)
        inspector = Inspector(site.directory, site.settings, site.functions)
        self._engine = Engine(site, self._id, hosts, inspector, Sizes(hosts), writer, indexers, self._draining, limit)
        self._outbox = OutboxWorker(self._engine, self._leases.seconds)
        self._on_notification(CONTROL_CHANNEL, lambda run_ids: self._leases.interrupt_lost(run_ids or None))
        self._on_notification(OUTBOX_CHANNEL, lambda _: self._start_outbox_tasks())
        _spawn(lambda: self._engine.writer.serve(self._stopped))
        self._every(self._leases.seconds / 5, self._stay_alive)
        self._every(TICK_SECONDS, self._reap)

    def warm_up(self) -> None:
        for fault in self.site.settings.misplaced():
            log.warning("%s", fault)
        warmup.warm_up(self.site, self._engine.inspector)

    def keep_house(self) -> None:
        """For a consumer that is there to stay: see to retention, tools and search indexes, now and from now on."""
        site = self.site
        self._every(SWEEP_SECONDS, lambda: retention.sweep(site), from_now=True)
        self._every(TICK_SECONDS, self._watch_tools, from_now=True)
        self._every(TIDY_SECONDS, lambda: run_blocking(site.store.database.tidy))
        self._every(COMPACT_SECONDS, lambda: reaper.compact(site))
        self._every(WATCH_SECONDS, lambda: self._engine.indexers.watch(site.themes_from_files()), from_now=True)
        embedding = Embedding(site)
        self._every(WATCH_SECONDS, lambda: embedding.keep_up(self._draining), from_now=True)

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
        queue.on_hour = self._request_daily_index
        self.queues.append(name)
        self._stay_alive()  # before its first run, whose reservation would otherwise look like a lost consumer's
        if own_worker:
            _spawn(lambda: queue.consume(self._draining))
            if name in self.site.named_queues():
                _spawn(lambda: queue.schedule(self._draining))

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
            self._outbox.start_due(self.queues)
        self._outbox.wait_until_idle(OUTBOX_GRACE_SECONDS)
        self._stopped.set()
        self._engine.hosts.close()
        self._engine.inspector.close()
        self.site.embedder.close()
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
            self._outbox.renew()
            if not self._stopped.is_set():
                self.site.store.consumers.announce(self._id, self.queues, self._leases.seconds)
        self._leases.interrupt_lost()

    def _start_outbox_tasks(self) -> None:
        if self.queues and not self._draining.is_set():
            self._outbox.start_due(self.queues)

    def _watch_tools(self) -> None:
        if not self._draining.is_set():
            descriptions.keep_up(self.site, self._engine.inspector)

    def _request_daily_index(self) -> None:
        """Through the database, since a task reaches one machine and each has an index."""
        for theme in filter(self.site.has_sources, self.site.themes_from_files()):
            self.site.store.knowledge.request_index(theme.name, unless_within=DAILY_SECONDS)

    def _reap(self) -> None:
        if self.queues and not self._draining.is_set():
            reaper.reap(self.site, self.queues)
            self.site.store.spending.write_off_orphans()

    def _on_notification(self, channel: str, action: Callable[[set[str]], None]) -> None:
        """And at every tick, with nothing notified, in case a ring was lost."""
        listener = self.site.store.database.listen(channel)

        def watch() -> None:
            with contextlib.closing(listener):
                self._repeat(lambda: action(listener.wait(TICK_SECONDS)), 0, 0)

        _spawn(watch)

    def _every(self, seconds: float, action: Callable[[], None], from_now: bool = False) -> None:
        _spawn(lambda: self._repeat(action, 0 if from_now else seconds, seconds))

    def _repeat(self, action: Callable[[], None], first_pause: float, pause: float) -> None:
        pauses = itertools.chain([first_pause], itertools.repeat(pause))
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
