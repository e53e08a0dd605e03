"""HTTP to a model's server through the openai SDK, as plain JSON, and interruptible at any moment."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx2

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault, status_fault
from deskbell.providers.step import Interrupt
from deskbell.providers.transport import Transport, current_interrupt
from deskbell.records import Json

# Imported where it is used: it takes a second and 25 MB, which the web process need not pay.
if TYPE_CHECKING:
    import openai

REPLY_BYTES = 32 << 20


class Lines:
    """An SDK client for each server and key, on connections that stay open between requests."""

    def __init__(self) -> None:
        self.transport = Transport()
        self._http = httpx2.Client(transport=self.transport, trust_env=False)
        self._clients: dict[tuple[str, str | None], openai.OpenAI] = {}

    def client(self, endpoint: Endpoint) -> "openai.OpenAI":
        import openai

        if (key := (endpoint.base_url, endpoint.api_key)) not in self._clients:
            self._clients[key] = openai.OpenAI(
                base_url=endpoint.base_url,
                api_key=endpoint.api_key or "none",  # the SDK would otherwise fetch OPENAI_API_KEY itself
                max_retries=0,
                http_client=self._http,
                # llama.cpp sometimes drops a reused connection.
                default_headers={"Connection": "close"} if endpoint.is_local else None,
            )
        return self._clients[key]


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
        import openai

        self.interrupt.check()
        current_interrupt.set(self.interrupt)
        options = {"timeout": self.stall_seconds, "headers": headers or {}}
        try:
            send = getattr(self.lines.client(self.endpoint), method)
            with contextlib.closing(send(path, cast_to=httpx2.Response, options=options, **request)) as response:
                yield response
        except openai.APIStatusError as error:
            raise status_fault(self.endpoint, error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            self.interrupt.check()
            raise self._connection_fault(error if isinstance(error, httpx2.HTTPError) else error.__cause__) from None

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > REPLY_BYTES:
                raise ModelFault(f"The model's reply is larger than {REPLY_BYTES >> 20} MB.")
            yield chunk

    def _connection_fault(self, cause: BaseException | None) -> ModelFault:
        if isinstance(cause, ModelFault):
            return cause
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
