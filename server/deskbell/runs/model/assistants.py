"""The engine's side of a run on the Assistants API: notes, polls, and cleaning up."""

import time
from typing import Any

from deskbell.providers.apis.assistants.remote import Remote
from deskbell.providers.endpoint import hosted_endpoint
from deskbell.providers.faults import ModelFault, poll_pause
from deskbell.providers.step import Interrupt
from deskbell.providers.wire import Wire
from deskbell.records import Json
from deskbell.records.run import Chore
from deskbell.records.theme import Theme, Tool
from deskbell.runs.job import Engine, Job
from deskbell.runs.model import retries
from deskbell.themes import parse_tools

# A polled run gives no sign of life, so a waiting person allows it this many stalls' time.
PATIENCE_IN_STALLS = 2


class RunKeeper:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._store = job.site.store
        self._started = time.monotonic()
        self.notes = job.run.notes

    def note(self, **notes: Any) -> None:
        with self._job.lease.held():
            self._store.runs.set_notes(self._job.run.id, self.notes | notes)
        self.notes.update(notes)

    def delete_later(self, litter: Json, instead_of: int | None = None) -> int:
        """Not fenced: the thing exists, whoever has the run now."""
        job = self._job
        server = {"base_url": job.site.endpoint(job.theme).base_url, "api_key_env": job.theme.api_key_env}
        with self._store.transaction():
            run = self._store.runs.lock(job.run.id)
            if instead_of:
                self._store.chores.remove(instead_of)
            has_ended = run is None or run.ended_at is not None
            return self._store.chores.add("delete_remote", litter | server, job.run.id, is_due=has_ended)

    def pause(self, polls: int) -> None:
        job, waited = self._job, time.monotonic() - self._started
        still_working = ModelFault("The remote run is still working.")
        if job.conversation.has_person_waiting and waited > job.site.settings.stall_seconds * PATIENCE_IN_STALLS:
            raise ModelFault(f"{still_working} Gave up, so as not to keep the visitor waiting.")
        # Each step starts with quick polls, but less so as the run uses them up.
        job.lease.interrupt.sleep(poll_pause(max(polls, retries.count(job, still_working) * 2 // 3)))


def remote_tools(job: Job) -> dict[str, Tool]:
    """The assistant's own functions. It is asked once a run."""
    assistant_id = job.site.endpoint(job.theme).assistant_id or ""
    if "tools" not in job.run.notes:
        assistant = retries.persist(job, lambda: Remote(job.wire()).assistant(assistant_id))
        RunKeeper(job).note(
            tools=assistant.get("tools") or [],
            instructions=assistant.get("instructions") or "",  # these two count towards the cap
            model=assistant.get("model") or "",
        )
    functions = [tool for tool in job.run.notes["tools"] if tool["type"] == "function"]
    return parse_tools(functions, f"The assistant {assistant_id}")


def delete_remote(engine: Engine, chore: Chore) -> None:
    server = Theme("", base_url=chore.details["base_url"], api_key_env=chore.details["api_key_env"])
    settings = engine.site.settings
    wire = Wire(engine.lines, hosted_endpoint(server, settings), Interrupt(), settings.stall_seconds)
    Remote(wire).delete(chore.details)
