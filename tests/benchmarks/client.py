"""A client lean enough to drive thousands of chats without becoming what is measured."""

import asyncio
import json
import time
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

QUESTION = "What is on this weekend?"
PATIENCE = 120  # seconds for a whole chat


class ChatFailed(Exception):
    def __init__(self, text, status=None, headers=None):
        super().__init__(text)
        self.status, self.headers = status, headers or {}


@dataclass
class Answer:
    """Each piece of text, with the seconds from the start of the chat to its arrival."""

    start: float = field(default_factory=time.perf_counter)
    pieces: list[tuple[float, str]] = field(default_factory=list)

    def add(self, text):
        if text:
            self.pieces.append((time.perf_counter() - self.start, text))

    @property
    def first_text(self):
        return self.pieces[0][0]

    @property
    def text(self):
        return "".join(text for _, text in self.pieces)


class Connection:
    """HTTP/1.1 on one kept-alive connection, opened again if the server ends it, as a browser does."""

    def __init__(self, url):
        self.url, self.writer, self.headers = urlsplit(url), None, {}

    def close(self):
        if self.writer:
            self.writer.close()
        self.writer = None

    async def send(self, method, path, body=None, token=None):
        if self.writer is None:
            self.reader, self.writer = await asyncio.open_connection(self.url.hostname, self.url.port)
            self.writer.transport.max_size = 16_384  # asyncio would allocate 256 KiB for every token
        data = b"" if body is None else json.dumps(body).encode()
        lines = [f"{method} {self.url.path}{path} HTTP/1.1", f"Host: {self.url.netloc}"]
        if data:
            lines += ["Content-Type: application/json", f"Content-Length: {len(data)}"]
        if token:
            lines.append(f"Authorization: Bearer {token}")
        self.writer.write("\r\n".join([*lines, "", ""]).encode() + data)
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        self.headers = {name.lower(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
        if (status := int(first.split()[1])) >= 300:
            raise ChatFailed(f"{method} {path} gave {status}: {await self.read()!r}", status, self.headers)

    async def chunks(self):
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(await self.reader.readuntil(b"\r\n"), 16):
                yield (await self.reader.readexactly(size + 2))[:-2]
            await self.reader.readexactly(2)
        elif "content-length" in self.headers:
            yield await self.reader.readexactly(int(self.headers["content-length"]))
        else:
            while data := await self.reader.read(65536):
                yield data
        if self.headers.get("connection") == "close":
            self.close()

    async def read(self):
        return b"".join([data async for data in self.chunks()])

    async def post(self, path, body, token=None):
        await self.send("POST", path, body, token)
        return json.loads(await self.read())

    async def events(self):
        """(name, data) of each server-sent event, for servers that put its JSON on one line."""
        rest, name = b"", None
        async for data in self.chunks():
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                if line.startswith(b"event:"):
                    name = line[6:].strip().decode()
                elif line.startswith(b"data:"):
                    yield name, json.loads(line[5:])


@asynccontextmanager
async def connect(url):
    connection = Connection(url)
    try:
        async with asyncio.timeout(PATIENCE):
            yield connection
    finally:
        connection.close()


async def ask_model(url):
    """The floor: one streamed request straight to the model."""
    answer, last = Answer(), None
    async with connect(url) as connection:
        await connection.send("POST", "/responses", {"model": "scripted", "input": QUESTION, "stream": True})
        async for last, data in connection.events():
            if last == "response.output_text.delta":
                answer.add(data["delta"])
    if last != "response.completed":
        raise ChatFailed(f"The model's stream ended with {last}")
    return answer


async def ask_deskbell(url, theme="default"):
    """A new visitor's first message. Connecting and creating the conversation are on the clock."""
    answer, last = Answer(), {}
    async with connect(f"{url}/api/v1") as connection:
        conversation = await connection.post(f"/themes/{theme}/conversations", {})
        token, message = conversation["token"], {"text": QUESTION, "client_id": str(uuid.uuid4())}
        run = await connection.post(f"/conversations/{conversation['id']}/messages", message, token)
        await connection.send("GET", f"/runs/{run['run_id']}/events", token=token)
        async for name, last in connection.events():
            if name == "text":
                answer.add(last["delta"])
    if last.get("status") != "completed":
        raise ChatFailed(f"The run's stream ended with {last}")
    return answer
