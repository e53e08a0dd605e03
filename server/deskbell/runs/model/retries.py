"""Trying a request to the model again for as long as that can help."""

import itertools
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from deskbell.providers.faults import ModelFault, backoff
from deskbell.runs import transitions
from deskbell.runs.job import Job

T = TypeVar("T")
# No retry starts later than this after the first fault, if a person is waiting.
PATIENCE_SECONDS = 30


def persist(job: Job, request: Callable[[], T]) -> T:
    first_fault_at, attempts = None, itertools.count()
    while True:
        try:
            return request()
        except ModelFault as fault:
            first_fault_at = first_fault_at or time.monotonic()
            if not fault.curable:
                raise
            count(job, fault)
            pause = max(fault.retry_after, backoff(next(attempts)))
            if job.conversation.has_person_waiting and time.monotonic() - first_fault_at + pause > PATIENCE_SECONDS:
                raise ModelFault(f"{fault} Gave up, so as not to keep the visitor waiting.") from None
            with job.lease.held() as run:
                transitions.drop_unfinished_text(job.site, run)
            job.log(logging.WARNING, f"{fault} Trying again in {pause:.1f} s.")
            job.lease.interrupt.sleep(pause)


def count(job: Job, reason: ModelFault) -> int:
    """Count a retry or a poll and say how many came before it, or raise its reason for good."""
    limit = job.run.options.max_retries
    if limit is None:
        limit = job.site.settings.max_retries
    with job.lease.held() as run:
        job.site.store.runs.count_retry(run.id)
    if run.retries >= limit:
        raise ModelFault(f"{reason} Gave up after {limit} retries (MAX_RETRIES).")
    return run.retries
