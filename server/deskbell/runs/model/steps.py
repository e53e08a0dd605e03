"""One step of the model, on whichever API the theme speaks."""

from collections.abc import Sequence
from dataclasses import replace

from deskbell.providers import apis
from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Step
from deskbell.records.conversation import Message
from deskbell.runs import transitions
from deskbell.runs.job import Job
from deskbell.runs.model import cap, retries
from deskbell.runs.model.answer import Answer
from deskbell.runs.model.assistants import RunKeeper
from deskbell.runs.model.prompt import build_prompt


def ask_model(job: Job, history: Sequence[Message], may_call: bool, answer: Answer) -> Step:
    try:
        return _ask(job, history, may_call, answer)
    except ModelFault as fault:
        if not fault.may_be_the_content:
            raise
        # A message that the server refuses, such as a broken image, must not spoil all that follow it.
        failed = {run.id for run in job.site.store.runs.in_conversation(job.conversation.id) if run.status == "failed"}
        unanswered = failed - {message.run_id for message in history if message.role == "bot"}
        kept = [message for message in history if message.run_id not in unanswered]
        if len(kept) == len(history):
            raise
    with job.lease.held() as run:
        transitions.drop_unfinished_text(job.site, run)
    return _ask(job, kept, may_call, answer)


def _ask(job: Job, history: Sequence[Message], may_call: bool, answer: Answer) -> Step:
    is_local = job.site.uses_local_model(job.theme)
    whole = build_prompt(job.theme, list(job.tools.values()), history, may_call, is_local, job.conversation.visitor)
    prompt, worst = cap.affordable(job, whole)

    def attempt() -> Step:
        with answer.attempt():
            provider = apis.provider(job.theme.api, job.wire(), RunKeeper(job))
            return cap.paid(job, worst, lambda: provider.step(prompt, answer.stream))

    step = retries.persist(job, attempt)
    if step.calls and not may_call:
        return replace(step, calls=(), native=None, ending="cut_off")
    return step
