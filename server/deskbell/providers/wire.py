"""HTTP to a model's server through the openai SDK, as plain JSON, and interruptible at any moment."""

import contextlib
import json
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx2
import openai

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault, status_fault
from deskbell.providers.step import Interrupt
from deskbell.records import Json

CONNECT_SECONDS = 5
IDLE_LINES = 256
REPLY_BYTES = 32 << 20


class Line:
    """An SDK client with a single connection, whose socket is therefore known and can be shut."""

    def __init__(self, endpoint: Endpoint, tls: Any) -> None:
        self._socket: socket.socket | None = None
        self._is_cut = False
        http = httpx2.Client(
            verify=tls,
            limits=httpx2.Limits(max_connections=1, keepalive_expiry=30),
            event_hooks={"request": [lambda request: request.extensions.update(trace=self._note_socket)]},
        )
        self.client = openai.OpenAI(
            base_url=endpoint.base_url,
            api_key=endpoint.api_key or "none",  # the SDK would otherwise fetch OPENAI_API_KEY itself
            max_retries=0,
            http_client=http,
            # llama.cpp sometimes drops a reused connection.
            default_headers={"Connection": "close"} if endpoint.is_local else None,
        )

    def _note_socket(self, event: str, info: Json) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")
            if self._is_cut:
                self.cut()

    def cut(self) -> None:
        self._is_cut = True
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    @property
    def is_reusable(self) -> bool:
        return not self._is_cut


class Lines:
    """Keeps lines open between requests."""

    def __init__(self) -> None:
        self._tls = httpx2.create_ssl_context()
        self._idle: defaultdict[tuple[str, str | None], list[Line]] = defaultdict(list)
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def lend(self, endpoint: Endpoint) -> Iterator[Line]:
        with self._lock:
            idle = self._idle[endpoint.base_url, endpoint.api_key]
            line = idle.pop() if idle else None
        line = line or Line(endpoint, self._tls)
        try:
            yield line
        finally:
            if line.is_reusable and len(idle) < IDLE_LINES:
                idle.append(line)
            else:
                line.client.close()


@dataclass(frozen=True)
class Wire:
    """One run's requests to one endpoint. Raises ModelFault or Interrupted, and never retries."""

    lines: Lines
    endpoint: Endpoint
    interrupt: Interrupt
    stall_seconds: float

    def send(self, method: str, path: str, **request: Any) -> Json:
        with self._response(method, path, **request) as response:
            return _json_object(b"".join(self._chunks(response)))

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """The data of each server-sent event."""
        with self._response("post", path, body=body, stream=True) as response:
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
        timeout = httpx2.Timeout(self.stall_seconds, connect=CONNECT_SECONDS)
        with self.lines.lend(self.endpoint) as line, self.interrupt.by(line.cut):
            try:
                response = getattr(line.client, method)(
                    path,
                    cast_to=httpx2.Response,
                    options={"timeout": timeout, "headers": headers or {}},
                    **request,
                )
                with contextlib.closing(response):
                    yield response
            except openai.APIStatusError as error:
                raise status_fault(self.endpoint, error.status_code, error.body, error.response.headers) from None
            except (openai.APIConnectionError, httpx2.HTTPError) as error:
                self.interrupt.check()
                raise self._connection_fault(error) from None

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > REPLY_BYTES:
                raise ModelFault(f"The model's reply is larger than {REPLY_BYTES >> 20} MB.")
            yield chunk

    def _connection_fault(self, error: BaseException) -> ModelFault:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            host = httpx2.URL(self.endpoint.base_url).netloc.decode()
            message = f"Cannot reach {host}: {cause}. Check the base URL and that the server runs."
            return ModelFault(message, curable=True, billable=False)
        if isinstance(cause, httpx2.TimeoutException):
            return self._stalled()
        return ModelFault(f"The connection to the model's server broke ({type(cause).__name__}).", curable=True)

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
