"""One consumer's turn at one run, and what it works with."""

import logging
import threading
from dataclasses import dataclass, field

from deskbell.knowledge.indexers import Indexers
from deskbell.providers.wire import Lines, Wire
from deskbell.records.conversation import Conversation
from deskbell.records.run import Run
from deskbell.records.theme import Theme, Tool
from deskbell.runs.lease import Lease
from deskbell.runs.writer import TextWriter
from deskbell.site import Site
from deskbell.tools.host import Hosts

# Programs can wait for a model that thinks long, and the local model reads slowly.
SLOW_STALL_FACTOR = 10


@dataclass(frozen=True)
class Engine:
    """What all of a consumer's runs share."""

    site: Site
    hosts: Hosts
    lines: Lines
    writer: TextWriter
    indexers: Indexers
    draining: threading.Event  # the consumer is shutting down, and starts nothing new


@dataclass(frozen=True)
class Job:
    engine: Engine
    lease: Lease
    run: Run  # as it was claimed
    conversation: Conversation
    theme: Theme
    tools: dict[str, Tool]  # those the model is offered
    pdf_tokens: dict[str, int] = field(default_factory=dict)  # by hash, so that each is read once

    @property
    def site(self) -> Site:
        return self.engine.site

    def wire(self) -> Wire:
        endpoint = self.site.endpoint(self.theme)
        can_wait = endpoint.is_local or not self.conversation.has_person_waiting
        stall_seconds = self.site.settings.stall_seconds * (SLOW_STALL_FACTOR if can_wait else 1)
        return Wire(self.engine.lines, endpoint, self.lease.interrupt, stall_seconds)

    def log(self, level: int, message: str) -> None:
        logging.getLogger("deskbell.runs").log(level, "%s: %s", self.run.id, message, extra={"run_id": self.run.id})
