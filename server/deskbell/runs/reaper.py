"""Finds the runs that nobody is moving, and moves them."""

import logging
from collections.abc import Sequence

from deskbell.runs import transitions
from deskbell.site import Site

log = logging.getLogger(__name__)
TAKEOVERS = 3
LONGEST_PATIENCE_SECONDS = 300


def reap(site: Site, queues: Sequence[str]) -> None:
    for run_id in site.store.runs.overdue(queues):
        with site.store.transaction():
            run = site.store.runs.lock_if_overdue(run_id)
            if run is None:
                continue
            if run.status == "awaiting":  # the loop declines what has expired
                transitions.requeue(site, run)
            elif run.status == "queued":
                # Its entry is lost, or merely far back in a long queue, which repeats must not flood.
                age = site.store.database.now() - run.created_at
                site.store.runs.requeue(run.id, patience=min(age, LONGEST_PATIENCE_SECONDS))
                site.queues.send(run.queue, run.id)
            elif run.takeovers >= TAKEOVERS:
                transitions.drop_unfinished_text(site, run)
                cause = f"Its consumer was lost {run.takeovers + 1} times. See the log for why consumers die."
                transitions.abort(site, run, "failed", "interrupted", cause)
            else:
                log.warning("%s lost its consumer and is queued again.", run.id, extra={"run_id": run.id})
                transitions.requeue(site, run, takeover=True)
