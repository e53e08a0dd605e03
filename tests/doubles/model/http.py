"""Just enough HTTP/1.1 to misbehave on cue, and to pace thousands of streams cheaply."""

import asyncio
import json
from dataclasses import dataclass
from http.client import responses as REASONS
from urllib.parse import parse_qsl

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
STREAM_END = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def message(body, status=200, headers=None):
    """A whole HTTP reply; a body that is not bytes goes as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}
    lines = [f"HTTP/1.1 {status} {REASONS.get(status, 'Error')}", *(f"{k}: {v}" for k, v in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + data


class Headers(dict):
    """Stored in lower case, found in any."""

    def __getitem__(self, name):
        return super().__getitem__(name.lower())

    def __contains__(self, name):
        return super().__contains__(name.lower())

    def get(self, name, default=None):
        return super().get(name.lower(), default)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Headers
    data: bytes = b""


def parse_head(head):
    first, *lines = head.decode("latin-1").split("\r\n")
    method, target, _ = first.split(" ")
    path, _, query = target.partition("?")
    fields = (line.partition(":") for line in lines)
    headers = Headers((name.lower(), value.strip()) for name, _, value in fields)
    return Request(method, path, dict(parse_qsl(query)), headers)


class Connection(asyncio.Protocol):
    """Runs `handle(request, transport)` for each request, and cancels it when the client leaves."""

    def __init__(self, handle, transports):
        self.handle, self.transports = handle, transports
        self.buffer = bytearray()
        self.request = self.task = None

    def connection_made(self, transport):
        self.transport = transport
        self.transports.add(transport)

    def connection_lost(self, error):
        self.transports.discard(self.transport)
        if self.task:
            self.task.cancel()

    def data_received(self, data):
        self.buffer += data
        if self.request is None:
            head, found, rest = self.buffer.partition(b"\r\n\r\n")
            if not found:
                return
            self.request, self.buffer = parse_head(head), rest
        length = int(self.request.headers.get("content-length", 0))
        if len(self.buffer) >= length:
            request, self.request = self.request, None
            request.data, self.buffer = bytes(self.buffer[:length]), self.buffer[length:]
            self.task = asyncio.create_task(self.serve(request))

    async def serve(self, request):
        await self.handle(request, self.transport)
        if request.headers.get("connection") == "close":
            self.transport.close()


async def listen(handle, port, transports):
    """Serve on loopback, keeping the set `transports` filled with the open connections."""
    loop = asyncio.get_running_loop()
    return await loop.create_server(lambda: Connection(handle, transports), "127.0.0.1", port, backlog=4096)
