"""Does the chores that are due, each on a thread, and tries a failed one again later."""

import logging
import threading
from collections.abc import Callable, Sequence

from deskbell.consumer import mail
from deskbell.errors import DeskbellError, StoreUnavailable
from deskbell.records.run import Chore
from deskbell.runs import parsers
from deskbell.runs.grounding import invented
from deskbell.runs.job import Engine
from deskbell.runs.model import providers
from deskbell.service.editing import trials
from deskbell.store.chores import CHORES_BELL

log = logging.getLogger(__name__)
KINDS: dict[str, Callable[[Engine, Chore], None]] = {
    "continue_trial": trials.continue_trial,
    "delete_remote": providers.delete_remote,
    "mail_reply": mail.mail_reply,
    "mail_cap": mail.mail_cap,
    "mail_handover": mail.mail_handover,
    "mark_invented_facts": lambda engine, chore: invented.mark(engine.site, chore.run_id),
    "report_waiting": parsers.report_waiting,
    "report_ending": parsers.report_ending,
}
AT_ONCE = 32  # for each queue
TRIES = 36  # with pauses that double up to an hour: about a day
LONGEST_PAUSE_SECONDS = 3600


class ChoreWorker:
    def __init__(self, engine: Engine, lease_seconds: float) -> None:
        self._engine = engine
        self._store = engine.site.store
        self._lease_seconds = lease_seconds
        self._held: dict[int, Chore] = {}
        self._changed = threading.Condition()

    def start_due(self, queues: Sequence[str]) -> None:
        with self._changed:
            for queue in ("", *queues):
                places = AT_ONCE - sum(chore.queue == queue for chore in self._held.values())
                for chore in self._store.chores.claim(queue, places, self._lease_seconds):
                    if self._held.setdefault(chore.id, chore) is chore:
                        threading.Thread(target=self._do, args=[chore], daemon=True).start()

    def renew(self) -> None:
        self._store.chores.renew(list(self._held.values()), self._lease_seconds)

    def wait_until_idle(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._held, timeout)

    def _do(self, chore: Chore) -> None:
        try:
            if self._try(chore):
                self._store.chores.remove(chore.id)
            else:
                self._store.chores.postpone(chore.id, min(2**chore.failures, LONGEST_PAUSE_SECONDS))
        except StoreUnavailable as error:
            log.error("%s", error)
        finally:
            with self._changed:
                del self._held[chore.id]
                self._changed.notify_all()
            self._store.database.ring(CHORES_BELL)  # the next may have been waiting for this one

    def _try(self, chore: Chore) -> bool:
        """Whether the chore is over, by success or for good."""
        try:
            KINDS[chore.kind](self._engine, chore)
        except Exception as error:
            is_last = chore.failures + 1 >= TRIES
            outlook = "is given up" if is_last else "will be tried again"
            is_bug = not isinstance(error, DeskbellError)
            log.error("%s %s failed and %s: %s", chore.run_id, chore.kind, outlook, error, exc_info=is_bug)
            return is_last
        return True
