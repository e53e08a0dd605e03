"""One consumer's work on one run, and all that it needs for that."""

import logging
import threading
from dataclasses import dataclass, field
from enum import Enum, auto

from deskbell.knowledge.indexers import Indexers
from deskbell.masking import masked
from deskbell.providers.endpoint import Endpoint
from deskbell.providers.step import Preset
from deskbell.records.conversation import Conversation
from deskbell.records.findings import Finding
from deskbell.records.run import Run
from deskbell.records.theme import Theme, Tool
from deskbell.runs.cap.limit import SpendingLimit
from deskbell.runs.cap.sizes import Sizes
from deskbell.runs.lease import Lease
from deskbell.runs.model.known_model import KnownModel
from deskbell.runs.pacing import Pacer
from deskbell.runs.writer import TextWriter
from deskbell.site import Site
from deskbell.tools.host import HostPool
from deskbell.tools.inspector import Inspector


class Next(Enum):
    """The outcome of one turn of the run loop."""

    CONTINUE = auto()
    ENDED = auto()
    AWAIT_DECISION = auto()  # the run is parked until the visitor approves or declines a call
    HAND_BACK = auto()  # the run is queued again, for any consumer


@dataclass(frozen=True)
class Engine:
    """What all of a consumer's runs share."""

    site: Site
    consumer_id: str
    hosts: HostPool
    inspector: Inspector
    sizes: Sizes
    writer: TextWriter
    indexers: Indexers
    draining: threading.Event  # the consumer is shutting down, and starts nothing new
    limit: SpendingLimit | None = None  # in place of the daily caps
    pacer: Pacer = field(default_factory=Pacer)
    _models: dict[tuple[str, str], KnownModel] = field(default_factory=dict)

    def model(self, endpoint: Endpoint) -> KnownModel:
        new = KnownModel(endpoint.model, self.site.store.values)
        return self._models.setdefault((endpoint.base_url, endpoint.model), new)


@dataclass(frozen=True)
class Job:
    engine: Engine
    lease: Lease
    run: Run  # as it was claimed
    conversation: Conversation
    theme: Theme
    tools: dict[str, Tool]  # those the model is offered
    findings: dict[str, Finding] = field(default_factory=dict)  # about "python" and "mcp" tools
    preset: Preset = field(default_factory=Preset)  # what the model's server adds to each request

    @property
    def site(self) -> Site:
        return self.engine.site

    def log(self, level: int, message: str) -> None:
        logging.getLogger("deskbell.runs").log(
            level, "%s: %s", self.run.id, masked(message), extra={"run_id": self.run.id}
        )
