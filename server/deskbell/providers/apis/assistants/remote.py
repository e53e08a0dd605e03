"""What a run keeps on an Assistants server: one thread and its files, each noted down so that it gets deleted."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Interrupt, Keeper
from deskbell.providers.wire import Wire
from deskbell.records import Json
from deskbell.records.conversation import Message
from deskbell.records.files import PDF, File

BETA = {"OpenAI-Beta": "assistants=v2"}


class Remote:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire

    def send(self, method: str, path: str, **request: Any) -> Json:
        return self.wire.send(method, path, headers=BETA, **request)

    def listed(self, path: str, **query: str) -> Iterator[Json]:
        while True:
            page = self.send("get", f"{path}?{urlencode({'limit': 100, **query})}")
            yield from (items := page.get("data") or ())
            if not (items and page.get("has_more")):
                return
            query["after"] = items[-1]["id"]

    def assistant(self, assistant_id: str) -> Json:
        try:
            return self.send("get", f"/assistants/{quote(assistant_id, safe='')}")
        except ModelFault as fault:
            if fault.status != 404:
                raise
        raise ModelFault(f'The server has no assistant "{assistant_id}". Check the id and the base URL.')

    def new_thread(self, keeper: Keeper) -> str:
        """Empty, so that a crash before it is noted leaves nothing of the conversation behind."""
        path = f"/threads/{self._create('/threads', json={})}"
        keeper.delete_later({"path": path})
        return path

    def thread_messages(self, history: Sequence[Message], keeper: Keeper) -> list[Json]:
        return [
            self._question(message, keeper) if message.role == "visitor" else _answer(message) for message in history
        ]

    def delete(self, litter: Json) -> None:
        if "file_named" in litter:
            paths = [
                f"/files/{file['id']}" for file in self.listed("/files") if file["filename"] == litter["file_named"]
            ]
        else:
            paths = [litter["path"]]
        for path in paths:
            try:
                if path.startswith("/threads/"):
                    self._empty(path)
                self.send("delete", path)
            except ModelFault as fault:
                if fault.status != 404:
                    raise

    def _empty(self, thread: str) -> None:
        """A run goes on costing money, and an attachment's search index outlives its thread."""
        for run in self.listed(f"{thread}/runs"):
            if run.get("status") in ("queued", "in_progress", "requires_action"):
                self.send("post", f"{thread}/runs/{run['id']}/cancel")
        resources = self.send("get", thread).get("tool_resources") or {}
        for store_id in (resources.get("file_search") or {}).get("vector_store_ids") or ():
            self.delete({"path": f"/vector_stores/{store_id}"})

    def _question(self, message: Message, keeper: Keeper) -> Json:
        file = message.binary_file
        if file is None:
            return {"role": "user", "content": message.full_text}
        file_id = self._upload(file, keeper)
        if file.media_type == PDF:
            attachment = {"file_id": file_id, "tools": [{"type": "file_search"}]}
            return {"role": "user", "content": message.text, "attachments": [attachment]}
        image = {"type": "image_file", "image_file": {"file_id": file_id}}
        return {"role": "user", "content": [{"type": "text", "text": message.text}, image]}

    def _upload(self, file: File, keeper: Keeper) -> str:
        # Noted beforehand by a name of its own, in case the reply with its id never comes.
        name = f"deskbell-{secrets.token_hex(8)}.{file.media_type.partition('/')[2]}"
        by_name = keeper.delete_later({"file_named": name})
        file_id = self._create(
            "/files",
            data={"purpose": "assistants" if file.media_type == PDF else "vision"},
            files=[("file", (name, file.data, file.media_type))],
        )
        keeper.delete_later({"path": f"/files/{file_id}"}, instead_of=by_name)
        return file_id

    def _create(self, path: str, **request: Any) -> str:
        """Not even Stop cuts this request: the id in its reply is needed for deleting."""
        self.wire.interrupt.check()
        created = Remote(replace(self.wire, interrupt=Interrupt())).send("post", path, **request).get("id")
        if not isinstance(created, str):
            raise ModelFault(f"The server's reply to POST {path} has no id. Check that it speaks the Assistants API.")
        return created


def _answer(message: Message) -> Json:
    """A thread takes no past calls, so they are told in words."""
    calls = (f"[I called {call.name}({call.arguments}). It returned: {call.output}]" for call in message.calls)
    return {"role": "assistant", "content": "\n".join([message.full_text, *calls]).strip()}
