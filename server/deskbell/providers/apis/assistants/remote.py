"""What a run keeps on an Assistants server: one thread and its files, each noted down so that it gets deleted."""

import secrets
from dataclasses import replace
from typing import TYPE_CHECKING

from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Interrupt, RunContext
from deskbell.records import Json
from deskbell.records.conversation import Message
from deskbell.records.files import PDF

if TYPE_CHECKING:
    from deskbell.providers.client import ModelClient


def new_thread(client: "ModelClient", run: RunContext) -> str:
    """Create it empty, so that a crash before it is noted leaves nothing of the conversation behind."""
    with _unstoppable(client).request() as sdk:
        thread = sdk.beta.threads.create().id
        run.delete_later({"path": "/threads/" + thread})
    return thread


def thread_message(client: "ModelClient", run: RunContext, message: Message) -> Json:
    if message.role != "visitor":  # a thread takes no past calls, so they are told in words
        calls = (f"[I called {call.name}({call.arguments}). It returned: {call.output}]" for call in message.calls)
        return {"role": "assistant", "content": "\n".join([message.full_text, *calls]).strip()}
    if (file := message.binary_file) is None:
        return {"role": "user", "content": message.full_text}
    # Noted beforehand by a name of its own, in case the reply with its id never comes.
    name, is_pdf = f"deskbell-{secrets.token_hex(8)}.{file.media_type.partition('/')[2]}", file.media_type == PDF
    by_name = run.delete_later({"file_named": name})
    with _unstoppable(client).request() as sdk:
        upload = sdk.files.create(file=(name, file.data, file.media_type), purpose="assistants" if is_pdf else "vision")
        run.delete_later({"path": "/files/" + upload.id}, instead_of=by_name)
    if is_pdf:
        attachment = {"file_id": upload.id, "tools": [{"type": "file_search"}]}
        return {"role": "user", "content": message.text, "attachments": [attachment]}
    image = {"type": "image_file", "image_file": {"file_id": upload.id}}
    return {"role": "user", "content": [{"type": "text", "text": message.text}, image]}


def _unstoppable(client: "ModelClient") -> "ModelClient":
    """Return a client that Stop cannot cut, for creating things: deleting them needs the id in the reply."""
    client.interrupt.check()
    return replace(client, interrupt=Interrupt())


def delete(client: "ModelClient", remote: Json) -> None:
    kind, _, remote_id = remote.get("path", "").strip("/").partition("/")
    try:
        with client.request() as sdk:
            if kind == "threads":  # a run goes on costing money, and an attachment's index outlives its thread
                for run in sdk.beta.threads.runs.list(remote_id):
                    if run.status in ("queued", "in_progress", "requires_action"):
                        sdk.beta.threads.runs.cancel(run.id, thread_id=remote_id)
                resources = sdk.beta.threads.retrieve(remote_id).tool_resources
                for store_id in (resources and resources.file_search and resources.file_search.vector_store_ids) or ():
                    delete(client, {"path": f"/vector_stores/{store_id}"})
                sdk.beta.threads.delete(remote_id)
            elif kind:
                (sdk.files if kind == "files" else sdk.vector_stores).delete(remote_id)
            else:
                for file in [file for file in sdk.files.list() if file.filename == remote["file_named"]]:
                    sdk.files.delete(file.id)
    except ModelFault as fault:
        if fault.details.status != 404:
            raise
