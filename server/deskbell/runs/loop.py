"""The run loop: model step, tool calls, model step, until there is an answer.

It keeps no state of its own. Each turn starts from the database, so any consumer can take the next.
"""

import logging
from collections.abc import Sequence

from deskbell.errors import DeskbellError, Refused, StoreUnavailable
from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Interrupted, Step
from deskbell.records.conversation import Message
from deskbell.records.run import Run
from deskbell.runs import parsers, transitions
from deskbell.runs.calls import offer, pipeline
from deskbell.runs.cap.daily import CapReached
from deskbell.runs.cap.links import matching_pages
from deskbell.runs.grounding import sources
from deskbell.runs.job import Engine, Job, Next
from deskbell.runs.lease import Lease, LeaseLost
from deskbell.runs.model.steps import ModelStep

log = logging.getLogger(__name__)
TOOL_STEPS = 8


def work(engine: Engine, lease: Lease, run: Run) -> None:
    """Move a claimed run on until it ends, awaits a decision or is handed back to the queue."""
    try:
        outcome = _take_turns(_job(engine, lease, run))
    except LeaseLost:
        return
    except Interrupted:  # by a shutdown, unless the fence below finds that the run is no longer ours
        outcome = Next.HAND_BACK
    except StoreUnavailable:
        raise
    except Exception as error:
        if not isinstance(error, DeskbellError):
            log.exception("%s met an unexpected error.", run.id, extra={"run_id": run.id})
        _fail(engine, lease, error)
        return
    if outcome is Next.HAND_BACK:
        with lease.held() as current:
            transitions.requeue(engine.site, current)


def _fail(engine: Engine, lease: Lease, error: Exception) -> None:
    runs, code = engine.site.store.runs, error.code if isinstance(error, Refused) else "model_failed"
    with lease.held() as run:
        if isinstance(error, ModelFault):
            runs.set_fault(run.id, error.details)
            code = "refused" if error.kind == "filtered" else code
        if code == "file_too_large" or (code in ("cap_reached", "conversation_full") and not run.input_tokens):
            runs.drop_file(run)  # no model has read it, so keeping it would only fill the disk
        transitions.abort(engine.site, run, "failed", code, str(error) or type(error).__name__)


def _job(engine: Engine, lease: Lease, run: Run) -> Job:
    """Resolve the conversation, theme and tools, once for all of this consumer's turns at the run."""
    site = engine.site
    conversation = site.store.conversations.get(run.conversation_id)
    if conversation is None:
        raise LeaseLost
    try:
        theme = site.published_theme(conversation.theme, run.options.overrides, run.options.edits)
        theme = theme.in_language(conversation.language)
    except Refused as refusal:
        cause = f'The theme "{conversation.theme}" is missing or broken ({refusal}). Run `deskbell check`.'
        raise Refused("theme_unavailable", cause) from None
    if theme.is_offline and conversation.source == "visitor":
        raise Refused("offline", "An editor has taken the bot offline.")
    if theme.version != run.version:
        site.store.runs.set_version(run.id, theme.version)
    return offer.with_tools(Job(engine, lease, run, conversation, theme, {}))


def _take_turns(job: Job) -> Next:
    parsers.require_importable(job)
    outcome = Next.CONTINUE
    try:
        while outcome is Next.CONTINUE:
            outcome = Next.HAND_BACK if job.engine.draining.is_set() else _take_turn(job)
    except CapReached:
        job.site.store.runs.set_links(job.run.id, matching_pages(job))
        raise
    return outcome


def _take_turn(job: Job) -> Next:
    """Read from the stored messages what the run needs next, and do that."""
    history = job.site.store.conversations.messages(job.conversation.id, file_data=True)
    own_steps = [message for message in history if message.run_id == job.run.id and message.role == "bot"]
    if own_steps and any(call.is_open for call in own_steps[-1].calls):
        return pipeline.advance(job, own_steps[-1].calls, history)
    if job.run.options.call_only or (own_steps and not own_steps[-1].calls):
        return _finish_stored_answer(job, history, own_steps[-1].text)
    return _take_model_step(job, history, may_call=len(own_steps) < TOOL_STEPS)


def _take_model_step(job: Job, history: Sequence[Message], may_call: bool) -> Next:
    """Ask the model once, and end the run in the same commit if nothing is left to do."""
    with ModelStep(job, history, may_call).taken() as (step, run):
        # An answer is stored before it is parsed, so a crash in the parser does not buy it again.
        # It is also stored before its sources are sought, so the visitor does not wait for its last words.
        needs_more = job.run.options.parser or sources.has_searched(job.theme, job.run, history)
        if step.calls or (step.ending == "whole" and step.text.strip() and needs_more):
            return Next.CONTINUE
        _conclude(job, run, step)
        return Next.ENDED


def _finish_stored_answer(job: Job, history: Sequence[Message], text: str) -> Next:
    result = parsers.parse_response(job, text)
    used = sources.find_used(job.site, job.theme, job.run, history)
    with job.lease.held() as run:
        transitions.finish(job.site, run, "completed", result, used)
    return Next.ENDED


def _conclude(job: Job, run: Run, step: Step) -> None:
    if step.ending == "refused":
        transitions.abort(job.site, run, "failed", "refused", "The model refused to answer.")
    elif step.ending == "cut_off":
        job.log(logging.WARNING, 'The answer was cut off. If that is common, raise the output limit in "params".')
        transitions.finish(job.site, run, "incomplete")
    elif not (step if job.run.options.parser else run).text.strip():
        transitions.abort(job.site, run, "failed", "model_failed", "The model ended without a word.")
    else:
        transitions.finish(job.site, run, "completed", step.text or run.text)
