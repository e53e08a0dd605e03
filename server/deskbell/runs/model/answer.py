"""The text of one model step, from its first token to its commit."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from deskbell.providers.step import Step
from deskbell.records.conversation import Message
from deskbell.records.run import Run
from deskbell.runs.job import Job


class Answer:
    def __init__(self, job: Job, history: Sequence[Message]) -> None:
        self._job = job
        follows_text = any(m.text for m in history if m.run_id == job.run.id and m.role == "bot")
        self._separator = "\n\n" if follows_text else ""
        self._streaming_since: float | None = None
        self._unwritten = ""

    def stream(self, text: str) -> None:
        if is_first := self._streaming_since is None:
            self._streaming_since = time.monotonic()
        self._job.engine.writer.write(self._job.lease, self._separator * is_first + text, urgent=is_first)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self._streaming_since = None
        try:
            yield
        finally:
            self._unwritten = self._job.engine.writer.take_back(self._job.lease)

    @contextmanager
    def committing(self, step: Step) -> Iterator[Run]:
        """Store the step with its calls, and let the caller add to the same commit."""
        job, store = self._job, self._job.site.store
        text = self._separator + step.text if step.text else ""
        calls = tuple(
            replace(call, label=tool.label if (tool := job.theme.tools.get(call.name)) else "") for call in step.calls
        )
        job.lease.interrupt.check()  # the writer may have lost some of the text
        with job.lease.held() as run:
            if rest := self._unwritten if self._streaming_since else text:
                store.events.add(run.id, "text", {"delta": rest})
            if step.text or calls:
                message = Message("bot", step.text, calls=calls, native=step.native).in_run(run.id)
                store.conversations.add_message(run.conversation_id, message)
            if text:
                now = time.monotonic()
                store.runs.set_text(run.id, run.text + text, now - (self._streaming_since or now))
            yield replace(run, text=run.text + text)
