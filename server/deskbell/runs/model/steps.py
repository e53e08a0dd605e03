"""One step of the model, on whichever API the theme speaks."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from deskbell.errors import Refused
from deskbell.providers.faults import ModelFault
from deskbell.providers.prices import tariff
from deskbell.providers.step import Prompt, Provider, Step
from deskbell.records.conversation import Message
from deskbell.records.run import Charge, Run
from deskbell.runs.cap.admission import Admission
from deskbell.runs.cap.habits import Part
from deskbell.runs.cap.payment import Payment
from deskbell.runs.job import Job
from deskbell.runs.model import context, providers, retries
from deskbell.runs.model.answer import Answer
from deskbell.runs.model.history import suspects, turns, unanswered_runs, versions
from deskbell.runs.model.markup import MarkupFilter, is_bare_call
from deskbell.runs.model.prompt import build_prompt

EMPTY_RETRIES = 2
SHRINK = 0.7  # of a request that was too long for a reason that the refusal does not give


class _Unsettled(NamedTuple):
    payment: Payment
    provider: Provider
    is_reported: bool = False  # the server has stated the usage


class ModelStep:
    def __init__(self, job: Job, history: Sequence[Message], may_call: bool) -> None:
        self._job, self._history, self._may_call = job, history, may_call
        self._answer = Answer(job, history)
        self._unsettled: _Unsettled | None = None
        self._empty_replies = 0
        self._unanswered = unanswered_runs(history, lambda: job.site.store.runs.in_conversation(job.conversation.id))
        self._suspect_statuses = set(suspects(history, self._unanswered).values())
        endpoint, preset = job.site.endpoint(job.theme), job.preset
        self._endpoint = replace(endpoint, model=endpoint.model or preset.model)
        self._model = job.engine.model(self._endpoint)
        own = job.site.servers.own_model(self._endpoint)
        self._context_tokens = job.theme.context_tokens or (own and own.context_tokens) or self._model.context_tokens
        self._may_leave_reasoning = bool(own and own.may_leave_reasoning)
        prices = tariff(self._endpoint, job.theme, is_own_model=own is not None)
        self._admission = Admission(job, prices, self._model.habits, preset, history)

    @contextmanager
    def taken(self) -> Iterator[tuple[Step, Run]]:
        """Ask the model, then store and pay for its step in one transaction, to which the caller can add."""
        try:
            step = self._ask_until_accepted()
            with self._job.lease.held() as run:
                yield step, self._answer.store(run, step, self._settle())
        finally:
            self._settle_alone()

    def _ask_until_accepted(self) -> Step:
        """Ask the model. If the server refuses the conversation, ask again with a plainer one."""
        job = self._job
        first_refusal = None
        for messages in versions(self._history, self._unanswered):
            tools, is_local = list(job.tools.values()), self._endpoint.is_local
            prompt = build_prompt(job.theme, tools, messages, self._may_call, is_local, job.conversation.visitor)
            try:
                step = self._ask_within_context(prompt)
            except ModelFault as fault:
                if not fault.details.may_be_the_conversation:
                    raise
                first_refusal = first_refusal or fault
                self._suspect_statuses = set()  # the next version is without them
                self._answer.withdraw()
                continue
            if first_refusal:
                job.log(logging.WARNING, f"Part of the conversation was left out. {first_refusal}")
            return replace(step, calls=(), native=None, ending="cut_off") if step.calls and not self._may_call else step
        assert first_refusal
        if first_refusal.kind == "context" and turns(self._history)[-1][0].file:
            raise Refused("file_too_large", str(first_refusal))
        raise first_refusal

    def _ask_within_context(self, whole: Prompt) -> Step:
        """Ask with as much of the history as fits, and with less each time that the server finds it too long."""
        size, refused = self._context_tokens, None
        while True:
            prompt = context.fit(whole, size) if size else whole
            if refused and prompt.messages == refused[0].messages and prompt.max_output_tokens < 256:
                raise refused[1]
            try:
                return self._ask(prompt)
            except ModelFault as fault:
                if fault.kind != "context":
                    raise
                refused, sent = (prompt, fault), context.estimate(prompt)
                if fault.context_tokens:
                    self._model.note_context(fault.context_tokens)
                is_explained = fault.context_tokens and fault.context_tokens < min(sent, size or sent)
                size = fault.context_tokens if is_explained else int(min(sent, size or sent) * SHRINK)
                self._answer.withdraw()

    def _ask(self, prompt: Prompt) -> Step:
        prompt, parts = self._admission.affordable(prompt)
        with self._admission.explaining(prompt):
            return retries.in_run(self._job, lambda: self._attempt(prompt, parts))

    def _attempt(self, prompt: Prompt, parts: list[Part]) -> Step:
        """Make one request. Its payment is settled here if it fails, and otherwise with the step's commit."""
        admission, provider = self._admission, providers.provider_for(self._job)
        markup, meter = self._model.markup_filter(self._may_leave_reasoning), provider.client.meter
        payment = Payment(admission.budget(), admission.tariff, admission.most(prompt, parts), admission.habits)
        payment.is_server_down = lambda: providers.is_down(self._job, prompt)
        self._settle_alone()  # for a request that succeeded, but whose step was of no use
        payment.reserve()
        self._unsettled = _Unsettled(payment, provider)
        try:
            step = payment.send(lambda: self._answer.receive(provider, prompt, markup), meter)
        except ModelFault as fault:
            self._settle_alone()
            if fault.details.status in self._suspect_statuses and not fault.details.may_be_the_conversation:
                raise ModelFault("content", fault.details.problem, fault.details.status) from None
            raise
        if step.usage:
            self._unsettled = _Unsettled(payment, provider, is_reported=True)
            said = Message("bot", step.text, calls=tuple(step.calls), native=step.native)
            reply = self._job.engine.sizes.of_message(parts, said)
            admission.habits.learn(parts, reply, step.usage, meter, len(step.calls))
        if step.ending == "whole":
            self._model.note_answer(markup.had_untagged)
        return step if step.calls or step.ending != "whole" else self._checked(step, markup)

    def _settle(self) -> Charge:
        """Settle the last request inside a transaction that holds the run, and return what to add to the run's cost."""
        assert self._unsettled
        (payment, provider, is_reported), self._unsettled = self._unsettled, None
        payment.settle()
        refund = provider.refund(payment.charge, is_reported)
        if refund.tokens:
            payment.budget.refund(refund)
        return replace(payment.charge - refund, is_bound=payment.charge.is_bound)

    def _settle_alone(self) -> None:
        """Settle a request whose step is not stored. This is not fenced: it was paid for, whoever has the run now."""
        if self._unsettled:
            store = self._job.site.store
            with store.transaction():
                store.runs.lock(self._job.run.id)
                store.runs.charge(self._job.run.id, self._settle())

    def _checked(self, step: Step, markup: MarkupFilter) -> Step:
        """Return a final answer, or raise if it is empty or is a tool call written as text."""
        if markup.has_call or is_bare_call(step.text, self._job.tools):
            self._answer.withdraw()
            if not self._may_call:  # some servers stop parsing calls once they are told to make none
                return replace(step, text="", native=None, ending="cut_off")
            raise ModelFault("unparsed_calls", "The model wrote a tool call as text.")
        if not step.text.strip() and self._empty_replies < EMPTY_RETRIES:
            self._empty_replies += 1
            raise ModelFault("broken", "The model ended without a word.")
        return step
