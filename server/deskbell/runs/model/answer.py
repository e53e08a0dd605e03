"""The text of one model step, from its first token to its commit."""

import time
from collections.abc import Sequence
from dataclasses import replace

from deskbell.providers.step import Prompt, Provider, Step
from deskbell.records.conversation import Message
from deskbell.records.run import Charge, Run
from deskbell.runs import transitions
from deskbell.runs.job import Job
from deskbell.runs.model.markup import MarkupFilter


class Answer:
    def __init__(self, job: Job, history: Sequence[Message]) -> None:
        self._job = job
        follows_text = any(m.text for m in history if m.run_id == job.run.id and m.role == "bot")
        self._separator = "\n\n" if follows_text else ""
        self._streaming_since: float | None = None
        self._unwritten: str | None = ""  # None if the writer lost some of it

    def receive(self, provider: Provider, prompt: Prompt, markup: MarkupFilter) -> Step:
        """Stream one attempt's text to the visitor, and give its step with only that text."""
        writer, lease, is_streamed = self._job.engine.writer, self._job.lease, False
        self._streaming_since = None

        def on_text(piece: str) -> None:
            nonlocal is_streamed
            if self._streaming_since:
                give_way()
            is_streamed, before = True, len(markup.text)
            shown = markup.feed(piece)
            if len(markup.text) != before + len(shown):  # what came before was reasoning
                writer.take_back(lease)
                self.withdraw()
            self._write(shown)

        try:
            with self._job.engine.pacer.pacing(lease.interrupt) as give_way:
                step = provider.step(prompt, on_text)
            rest = ("" if is_streamed else markup.feed(step.text)) + markup.finish(step.ending == "whole")
            if self._streaming_since:
                self._write(rest)
            return replace(step, text=markup.text)
        finally:
            self._unwritten = writer.take_back(lease)

    def withdraw(self) -> None:
        """Take back what the visitor has seen of this step."""
        self._streaming_since = None
        with self._job.lease.held() as run:
            transitions.drop_unfinished_text(self._job.site, run)

    def _write(self, text: str) -> None:
        if not text:
            return
        if is_first := self._streaming_since is None:
            self._streaming_since, text = time.monotonic(), self._separator + text
        self._job.engine.writer.write(self._job.lease, text, urgent=is_first)

    def store(self, run: Run, step: Step, charge: Charge) -> Run:
        """Store the step with its calls and its cost, and return the run as it is then. The lease must be held."""
        job, store = self._job, self._job.site.store
        text = self._separator + step.text if step.text else ""
        if self._unwritten is None:
            store.events.add(run.id, "reset", {"text": run.text + text})
        elif rest := self._unwritten if self._streaming_since else text:
            store.events.add(run.id, "text", {"delta": rest})
        calls = tuple(
            replace(call, label=tool.label if (tool := job.theme.tools.get(call.name)) else "") for call in step.calls
        )
        if step.text or calls:
            message = Message("bot", step.text, calls=calls, native=step.native).in_run(run.id)
            store.conversations.add_message(run.conversation_id, message)
        now = time.monotonic()
        store.runs.add_step(run.id, charge, text, now - (self._streaming_since or now) if text else None)
        return replace(run, text=run.text + text)
