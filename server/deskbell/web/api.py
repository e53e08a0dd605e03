"""The visitors' HTTP API."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from deskbell.errors import Refused
from deskbell.records.conversation import Conversation, Message
from deskbell.runs.tailer import Tailer
from deskbell.service import control, conversations
from deskbell.site import Site
from deskbell.web import origins, widget
from deskbell.web.bodies import optional, read_body, required
from deskbell.web.stream import event_stream
from deskbell.web.transcript import transcript

MESSAGE_CHARACTERS = 4000


def blueprint(site: Site) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")
    api.after_request(origins.add_cors_headers)
    tailer = Tailer(site.store)

    def own(conversation_id: str | None) -> Conversation:
        """The way in for every route below a conversation. Another's token finds nothing."""
        credentials = request.authorization
        token = credentials.token if credentials and credentials.type == "bearer" else None
        conversation = site.store.conversations.owned(conversation_id, token) if conversation_id and token else None
        if conversation is None:
            raise Refused("not_found", "There is no such conversation, or the token is not its own.")
        origins.admit([site.theme(conversation.theme)])
        return conversation

    def own_run(run_id: str) -> Conversation:
        run = site.store.runs.get(run_id)
        return own(run.conversation_id if run else None)

    @api.before_request
    def answer_preflight() -> ResponseReturnValue | None:
        if request.method != "OPTIONS":
            return None
        name = (request.view_args or {}).get("name")
        origins.admit([site.theme(name)] if name else site.serving_themes())
        return "", 204

    @api.after_request
    def never_cache(response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store, no-transform"
        return response

    @api.get("/themes/<name>")
    def describe_theme(name: str) -> ResponseReturnValue:
        theme = site.theme(name)
        origins.admit([theme])
        return widget.describe(site, theme)

    @api.post("/themes/<name>/conversations")
    def open_conversation(name: str) -> ResponseReturnValue:
        origins.admit([site.theme(name)])
        read_body()
        conversation, token = conversations.open_conversation(site, name, "visitor")
        return {"id": conversation.id, "token": token}, 201

    @api.get("/conversations/<conversation_id>")
    def read_conversation(conversation_id: str) -> ResponseReturnValue:
        return transcript(site, own(conversation_id))

    @api.delete("/conversations/<conversation_id>")
    def erase_conversation(conversation_id: str) -> ResponseReturnValue:
        conversations.erase(site, own(conversation_id).id)
        return "", 204

    @api.post("/conversations/<conversation_id>/messages")
    def send_message(conversation_id: str) -> ResponseReturnValue:
        conversation, body = own(conversation_id), read_body()
        message = Message("visitor", required(body, "text", str, MESSAGE_CHARACTERS))
        run = conversations.start_run(site, conversation, message, client_id=optional(body, "client_id", str, 100))
        return {"run_id": run.id}, 202

    @api.get("/runs/<run_id>/events")
    def read_events(run_id: str) -> ResponseReturnValue:
        own_run(run_id)
        return event_stream(tailer, run_id, site.settings.heartbeat_seconds)

    @api.post("/runs/<run_id>/cancel")
    def cancel_run(run_id: str) -> ResponseReturnValue:
        own_run(run_id)
        control.cancel(site, run_id)
        return {}, 202

    @api.post("/calls/<call_id>/decision")
    def decide_call(call_id: str) -> ResponseReturnValue:
        call = site.store.calls.get(call_id)
        own_run(call.run_id if call else "")
        return {"approved": control.decide(site, call_id, required(read_body(), "approve", bool))}

    return api
