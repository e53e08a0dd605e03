"""One step of the model, tried again for as long as that can help."""

import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from deskbell.providers.faults import ModelFault, backoff
from deskbell.providers.responses import Responses
from deskbell.providers.step import Step
from deskbell.providers.wire import Wire
from deskbell.records.conversation import Message
from deskbell.runs import transitions
from deskbell.runs.answer import Answer
from deskbell.runs.job import Job
from deskbell.runs.prompt import build_prompt

# No retry starts later than this after a step's first try, if a person is waiting.
PATIENCE_SECONDS = 30
# Programs can wait for a model that thinks long, and the local model reads slowly.
SLOW_STALL_FACTOR = 10


def ask_model(job: Job, history: Sequence[Message], may_call: bool, answer: Answer) -> Step:
    started = time.monotonic()
    for attempt in itertools.count():
        try:
            step = _attempt(job, history, may_call, answer)
            break
        except ModelFault as fault:
            pause = max(fault.retry_after, backoff(attempt))
            _allow_retry(job, fault, time.monotonic() - started + pause)
            answer.start_over()
            job.log(logging.WARNING, f"{fault} Trying again in {pause:.1f} s.")
            job.lease.interrupt.sleep(pause)
    if step.calls and not may_call:
        return replace(step, calls=(), native=None, ending="cut_off")
    return step


def _attempt(job: Job, history: Sequence[Message], may_call: bool, answer: Answer) -> Step:
    endpoint = job.site.endpoint(job.theme)
    can_wait = endpoint.is_local or not job.conversation.has_person_waiting
    stall_seconds = job.site.settings.stall_seconds * (SLOW_STALL_FACTOR if can_wait else 1)
    wire = Wire(job.engine.lines, endpoint, job.lease.interrupt, stall_seconds)
    prompt = build_prompt(job.theme, list(job.tools.values()), history, may_call, endpoint.is_local)
    try:
        return Responses(wire).step(prompt, answer.stream)
    finally:
        answer.end_attempt()


def _allow_retry(job: Job, fault: ModelFault, seconds_spent: float) -> None:
    """Drop the broken attempt's text and count a retry, or raise the fault for good."""
    limit = job.run.options.max_retries
    if limit is None:
        limit = job.site.settings.max_retries
    with job.lease.held() as run:
        transitions.drop_unfinished_text(job.site, run)
        job.site.store.runs.count_retry(run.id)
    if not fault.curable:
        raise fault
    if run.retries >= limit:
        raise ModelFault(f"{fault} Gave up after {limit} retries (MAX_RETRIES).")
    if job.conversation.has_person_waiting and seconds_spent > PATIENCE_SECONDS:
        raise ModelFault(f"{fault} Gave up, so as not to keep the visitor waiting.")
