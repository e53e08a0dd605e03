"""One step of the model, on whichever API the theme speaks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from deskbell.providers.assistants import Assistants
from deskbell.providers.chat import Chat
from deskbell.providers.responses import Responses
from deskbell.providers.step import Provider, Step
from deskbell.records.conversation import Message
from deskbell.records.theme import Api
from deskbell.runs import budget, retries
from deskbell.runs.answer import Answer
from deskbell.runs.assistants import RunKeeper
from deskbell.runs.job import Job
from deskbell.runs.prompt import build_prompt

PROVIDERS: dict[Api, Callable[[Job], Provider]] = {
    "responses": lambda job: Responses(job.wire()),
    "chat": lambda job: Chat(job.wire()),
    "assistants": lambda job: Assistants(job.wire(), RunKeeper(job)),
}


def ask_model(job: Job, history: Sequence[Message], may_call: bool, answer: Answer) -> Step:
    is_local = job.site.uses_local_model(job.theme)
    whole = build_prompt(job.theme, list(job.tools.values()), history, may_call, is_local)
    prompt, worst = budget.affordable(job, whole)

    def attempt() -> Step:
        with answer.attempt():
            provider = PROVIDERS[job.theme.api](job)
            return budget.paid(job, worst, lambda: provider.step(prompt, answer.stream))

    step = retries.persist(job, attempt)
    if step.calls and not may_call:
        return replace(step, calls=(), native=None, ending="cut_off")
    return step
