"""HTTP to a model's server, as plain JSON, interruptible at any moment."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx2

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault, status_fault
from deskbell.providers.step import Interrupt
from deskbell.providers.transport import Transport
from deskbell.records import Json

REPLY_BYTES = 32 << 20


class Lines(httpx2.Client):
    """Connections to models' servers, which stay open between requests."""

    def __init__(self) -> None:
        self.transport = Transport()
        headers = {"Accept": "application/json", "User-Agent": "deskbell"}
        super().__init__(transport=self.transport, headers=headers, trust_env=False)


@dataclass(frozen=True)
class Wire:
    """One run's requests to one endpoint. Raises ModelFault or Interrupted, and never retries."""

    lines: Lines
    endpoint: Endpoint
    interrupt: Interrupt
    stall_seconds: float

    def send(self, method: str, path: str, **request: Any) -> Json:
        """`request` is as httpx takes it."""
        with self._response(method, path, **request) as response:
            return _json_object(b"".join(self._chunks(response)))

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """The data of each server-sent event."""
        with self._response("post", path, json=body) as response:
            if "text/event-stream" not in (kind := response.headers.get("content-type", "")):
                raise ModelFault(f'The model\'s server sent "{kind}" instead of a stream. Check the base URL.')
            data: list[bytes] = []
            heard_at = time.monotonic()
            for line in _lines(self._chunks(response)):
                if line.startswith(b"data:"):
                    data.append(line[5:])
                elif not line and data:
                    event, data = b"\n".join(data).strip(), []
                    if event and event != b"[DONE]":
                        yield _json_object(event)
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.stall_seconds:  # comments alone are no progress
                    raise self._stalled()
        self.interrupt.check()

    @contextlib.contextmanager
    def _response(
        self, method: str, path: str, headers: Json | None = None, **request: Any
    ) -> Iterator[httpx2.Response]:
        self.interrupt.check()
        endpoint, headers = self.endpoint, dict(headers or {})
        if endpoint.api_key:
            headers["Authorization"] = f"Bearer {endpoint.api_key}"
        if endpoint.is_local:
            headers["Connection"] = "close"  # llama.cpp sometimes drops a reused connection
        request |= {"headers": headers, "timeout": self.stall_seconds, "extensions": {"interrupt": self.interrupt}}
        base, _, query = endpoint.base_url.partition("?")
        url = httpx2.URL(base.rstrip("/") + path).copy_merge_params(query) if query else base + path
        try:
            with self.lines.stream(method, url, **request) as response:
                if not response.is_success:
                    raise status_fault(endpoint, response.status_code, self._error_in(response), response.headers)
                yield response
        except httpx2.HTTPError as error:
            self.interrupt.check()
            if isinstance(error, httpx2.TimeoutException):
                raise self._stalled() from None
            broke = f"The connection to the model's server broke ({type(error).__name__})."
            raise ModelFault(broke, curable=True) from None

    def _error_in(self, response: httpx2.Response) -> object:
        raw = b"".join(self._chunks(response))
        try:
            body = json.loads(raw)
        except ValueError:  # a proxy's page
            return raw.decode(errors="replace").strip()
        return body.get("error", body) if isinstance(body, dict) else body

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > REPLY_BYTES:
                raise ModelFault(f"The model's reply is larger than {REPLY_BYTES >> 20} MB.")
            yield chunk

    def _stalled(self) -> ModelFault:
        return ModelFault(f"The model's server was silent for {self.stall_seconds:g} seconds.", curable=True)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Split as bytes: as text, U+2028 inside an answer would end a line."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        for end in whole:
            yield b"".join([*unfinished, end]).rstrip(b"\r")
            unfinished.clear()
        unfinished.append(rest)


def _json_object(raw: bytes) -> Json:
    try:
        value = json.loads(raw)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ModelFault("The model's server sent something other than a JSON object. Check the base URL.")
    return value
