"""A process's connections to models' servers, and what it knows of those nearby."""

import functools
import ipaddress
import socket
import threading
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault
from deskbell.providers.self_hosted import OwnModel, find_own_model
from deskbell.providers.step import Interrupt

if TYPE_CHECKING:  # the SDK takes half a second to import, and only the consumer needs it
    from deskbell.providers.client import ModelClient, SdkClients

ASKING_SECONDS = 5
REMEMBER_SECONDS = 60


class ModelServers:
    def __init__(self) -> None:
        self._answers: dict[Endpoint, tuple[float, OwnModel | None]] = {}
        self._asking = threading.Lock()

    @functools.cached_property
    def sdk_clients(self) -> "SdkClients":
        from deskbell.providers.client import SdkClients

        return SdkClients()

    def client(self, endpoint: Endpoint, interrupt: Interrupt, stall: float, first_output: float = 0) -> "ModelClient":
        from deskbell.providers.client import ModelClient

        return ModelClient(self.sdk_clients, endpoint, interrupt, stall, first_output)

    def is_nearby(self, endpoint: Endpoint) -> bool:
        """Tell whether the server is on this machine or a private network."""
        host = urlsplit(endpoint.base_url).hostname or ""
        return not endpoint.is_openai and _is_private(host, time.monotonic() // REMEMBER_SECONDS)

    def own_model(self, endpoint: Endpoint) -> OwnModel | None:
        """Return the model if a server nearby runs it itself. While the server is silent, its last answer stands."""
        if endpoint.is_local or not self.is_nearby(endpoint):
            return None
        asked_at, own = self._answers.get(endpoint, (None, None))
        is_due = asked_at is None or time.monotonic() > asked_at + REMEMBER_SECONDS
        if is_due and self._asking.acquire(blocking=asked_at is None):
            try:
                if self._answers.get(endpoint, (None, None))[0] == asked_at:  # nobody else has asked meanwhile
                    self._answers[endpoint] = self._ask(endpoint, own)
            finally:
                self._asking.release()
        return self._answers.get(endpoint, (None, None))[1]

    def _ask(self, endpoint: Endpoint, last: OwnModel | None) -> tuple[float, OwnModel | None]:
        try:
            return time.monotonic(), find_own_model(self.client(endpoint, Interrupt(), ASKING_SECONDS))
        except ModelFault:  # it is asked again in a second
            return time.monotonic() - REMEMBER_SECONDS + 1, last


@functools.lru_cache(maxsize=64)
def _is_private(host: str, minute: float) -> bool:
    try:
        return not any(ipaddress.ip_address(found[4][0]).is_global for found in socket.getaddrinfo(host, None))
    except (OSError, ValueError):
        return False
