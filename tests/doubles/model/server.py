"""The scripted model as tests use it: a server on a background thread, and a record of what it saw."""

import asyncio
import json
import threading
import traceback
from collections import deque

from . import chat, http, playback, responses, spec
from .assistants import Assistants
from .rules import Refusal
from .script import Reply

STEP_APIS = {"/v1/responses": responses, "/v1/chat/completions": chat}
MODEL = {"id": "scripted", "object": "model", "created": 0, "owned_by": "tests"}


class ScriptedModel:
    """`respond` answers when the script is empty. It runs on the server's thread, so must not block.

    `refused` lists every refusal; `violations` leaves out those that a correct client can meet
    too: a wrong key, something already deleted, cancelling a run that has just ended.
    """

    def __init__(self, api_key="sk-scripted", port=0):
        self.api_key, self.port = api_key, port
        self.respond = lambda request: Reply("Hello.")
        self.requests, self.violations, self.refused = [], [], []
        self.listings = {"/v1/models": {"object": "list", "data": [MODEL]}}
        self._replies = deque()
        self._spec = spec.from_environment()
        self._assistants = Assistants(self._begin, self._admit, self._verify)
        self.threads, self.files = self._assistants.threads, self._assistants.files
        self.add_assistant = self._assistants.add

    def script(self, *replies):
        self._replies.extend(replies)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def tokens(self):
        steps = list(self.requests)
        return sum(step.billed_input for step in steps), sum(step.billed_output + step.billed_hidden for step in steps)

    def __enter__(self):
        self._loop, self._transports = asyncio.new_event_loop(), set()
        self._thread = threading.Thread(target=self._loop.run_forever, name="scripted-model", daemon=True)
        self._thread.start()
        self._server = self._run(http.listen(self._handle, self.port, self._transports))
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *error):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _close(self):
        self._server.close()
        for transport in list(self._transports):
            transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _begin(self, step):
        self.requests.append(step)
        step.reply = self._replies.popleft() if self._replies else self.respond(step)

    def _admit(self, schema, body):
        if fault := self._spec and self._spec.fault(schema, body):
            raise Refusal(fault)

    def _verify(self, schema, body):
        if fault := self._spec and self._spec.fault(schema, body):
            self.violations.append(f"The scripted reply: {fault}")

    async def _handle(self, request, transport):
        try:
            await self._route(request, transport)
        except Refusal as refusal:
            self._refuse(request, transport, refusal)
        except Exception:  # a body of the wrong shape, or a fault in the script: the test must hear of it
            self._refuse(request, transport, Refusal(traceback.format_exc()))

    def _refuse(self, request, transport, refusal):
        record = f"{request.method} {request.path}: {refusal}"
        self.refused.append(record)
        if refusal.violation:
            self.violations.append(record)
        transport.write(http.message(refusal.body, refusal.status))

    async def _route(self, request, transport):
        if request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise Refusal("Incorrect API key provided.", code="invalid_api_key", status=401, violation=False)
        if request.method == "POST" and request.path in STEP_APIS:
            await self._step(STEP_APIS[request.path], request, transport)
        elif request.path in self.listings:
            transport.write(http.message(self.listings[request.path]))
        elif request.path.startswith("/v1/models/"):
            transport.write(http.message(MODEL | {"id": request.path.removeprefix("/v1/models/")}))
        else:
            await self._assistants.handle(request, transport)

    async def _step(self, api, request, transport):
        body = json.loads(request.data)
        api.check(body)
        self._admit(api.REQUEST, body)
        step = api.read(body, request.headers)
        self._begin(step)
        try:
            await playback.play(api, step, transport, self._verify)
        except asyncio.CancelledError:
            step.disconnected = True
            raise
