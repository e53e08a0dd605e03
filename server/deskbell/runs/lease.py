"""A consumer's right to work on a run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from deskbell.providers.step import Interrupt, Interrupted
from deskbell.records.run import Run
from deskbell.store import Store


class LeaseLost(Interrupted):
    """The run was stopped or erased, or another consumer has taken it over."""


class Lease:
    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self.run_id = run.id
        self.epoch = run.epoch
        self.interrupt = Interrupt()

    def is_current(self, epoch: int | None) -> bool:
        return epoch == self.epoch

    @contextmanager
    def held(self, durable: bool = False) -> Iterator[Run]:
        """Open a transaction that holds the run's row, or raise if the run has changed hands. This is the fence."""
        with self._store.transaction(durable):
            run = self._store.runs.lock(self.run_id)
            if run is None or not self.is_current(run.epoch):
                raise LeaseLost
            yield run


class Leases:
    """The leases that one consumer holds."""

    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self.seconds = seconds
        self._held: set[Lease] = set()
        self._changed = threading.Condition()

    @contextmanager
    def keeping(self, run: Run) -> Iterator[Lease]:
        lease = Lease(self._store, run)
        with self._changed:
            self._held.add(lease)
        try:
            yield lease
        finally:
            with self._changed:
                self._held.remove(lease)
                self._changed.notify_all()

    def all(self) -> list[Lease]:
        with self._changed:
            return list(self._held)

    def has(self, run_id: str) -> bool:
        return any(lease.run_id == run_id for lease in self.all())

    def renew(self) -> None:
        if leases := self.all():
            self._store.runs.renew({(lease.run_id, lease.epoch) for lease in leases}, self.seconds)

    def interrupt_lost(self, run_ids: set[str] | None = None) -> None:
        """Close the model request of each run that was stopped, erased or taken over."""
        if leases := [lease for lease in self.all() if run_ids is None or lease.run_id in run_ids]:
            epochs = self._store.runs.epochs([lease.run_id for lease in leases])
            for lease in leases:
                if not lease.is_current(epochs.get(lease.run_id)):
                    lease.interrupt.fire()

    def wait_until_none(self, timeout: float | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._held, timeout)
