"""The visitors' HTTP API. The backend serves it a second time, behind its login, to preview a draft."""

from flask import Blueprint, Response, current_app, request
from flask.typing import ResponseReturnValue

from deskbell.errors import Refused
from deskbell.records import Json
from deskbell.records.conversation import Conversation, Source
from deskbell.records.run import RunOptions
from deskbell.service.archive import erasure
from deskbell.service.chat import control, conversations, identity, limits
from deskbell.site import Site
from deskbell.web import origins, widget
from deskbell.web.bodies import optional, read_body, read_message, required
from deskbell.web.stream import Streams
from deskbell.web.transcript import transcript
from deskbell.web.visitors import address_key

COMMENT_CHARACTERS = 2000
IDENTITY_CHARACTERS = 8000


def blueprint(site: Site) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")
    api.after_request(origins.add_cors_headers)
    api.record_once(lambda state: state.app.extensions.update(streams=Streams(site)))
    add_routes(api, site, Audience(site))
    return api


class Audience:
    """Who talks through the API, and to which settings. These are the visitors."""

    source: Source = "visitor"

    def __init__(self, site: Site) -> None:
        self.site = site

    def describe(self, name: str) -> Json:
        origins.admit([theme := self.site.theme(name)])
        return widget.describe(self.site, theme)

    def identity(self, body: Json) -> str | None:
        return optional(body, "identity", str, IDENTITY_CHARACTERS) or None

    def options(self, name: str) -> RunOptions:
        return RunOptions()

    def payer(self) -> str | None:
        return address_key(self.site)


def add_routes(api: Blueprint, site: Site, audience: Audience) -> None:
    def own(conversation_id: str | None) -> Conversation:
        """The way in for every route below a conversation. Another's token finds nothing."""
        credentials = request.authorization
        token = credentials.token if credentials and credentials.type == "bearer" else None
        conversation = site.store.conversations.owned(conversation_id, token) if conversation_id and token else None
        if conversation is None or conversation.source != audience.source:
            raise Refused("not_found", "There is no such conversation, or the token is not its own.")
        try:
            theme = site.themes.get(conversation.theme)
        except Refused:
            if request.endpoint and request.endpoint.endswith(("read_conversation", "erase_conversation")):
                return conversation  # it stays its visitor's, whatever has become of the theme
            raise
        origins.admit([theme])
        return conversation

    def own_run(run_id: str) -> Conversation:
        run = site.store.runs.get(run_id)
        return own(run.conversation_id if run else None)

    @api.before_request
    def answer_preflight() -> ResponseReturnValue | None:
        """One that `origins.quick_preflights` has not answered."""
        if request.method != "OPTIONS":
            return None
        name = (request.view_args or {}).get("name")
        origins.admit([site.themes.get(name)] if name else site.serving_themes())
        return "", 204

    @api.after_request
    def never_cache(response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store, no-transform"
        return response

    @api.get("/themes/<name>")
    def describe_theme(name: str) -> ResponseReturnValue:
        return audience.describe(name)

    @api.post("/themes/<name>/conversations")
    def open_conversation(name: str) -> ResponseReturnValue:
        origins.admit([theme := site.themes.get(name)])
        jwt = audience.identity(read_body())
        limits.admit_opening(site, theme, address_key(site))
        claims = identity.verified_claims(site, jwt) if jwt else None
        conversation, token = conversations.open_conversation(site, name, audience.source, claims)
        return {"id": conversation.id, "token": token}, 201

    @api.get("/conversations/<conversation_id>")
    def read_conversation(conversation_id: str) -> ResponseReturnValue:
        return transcript(site, own(conversation_id))

    @api.delete("/conversations/<conversation_id>")
    def erase_conversation(conversation_id: str) -> ResponseReturnValue:
        erasure.erase_conversation(site, own(conversation_id).id)
        return "", 204

    @api.post("/conversations/<conversation_id>/messages")
    def send_message(conversation_id: str) -> ResponseReturnValue:
        conversation = own(conversation_id)
        message, body = read_message(takes_files=bool(site.themes.get(conversation.theme).widget.get("attachments")))
        conversation = identity.renew(site, conversation, audience.identity(body))
        client_id = optional(body, "client_id", str, 100)
        options, payer = audience.options(conversation.theme), audience.payer()
        run = conversations.start_run(site, conversation, message, options, client_id=client_id, payer=payer)
        return {"run_id": run.id}, 202

    @api.get("/runs/<run_id>/events")
    def read_events(run_id: str) -> ResponseReturnValue:
        theme = site.themes.get(own_run(run_id).theme)
        streams: Streams = current_app.extensions["streams"]
        return streams.open(run_id, address_key(site), theme.limits.messages_per_minute)

    @api.put("/runs/<run_id>/rating")
    def rate_run(run_id: str) -> ResponseReturnValue:
        own_run(run_id)
        body = read_body()
        if (rating := required(body, "rating", str)) not in ("up", "down"):
            raise Refused("bad_request", '"rating" must be "up" or "down".')
        site.store.runs.rate(run_id, rating, optional(body, "comment", str, COMMENT_CHARACTERS) or "")
        return "", 204

    @api.post("/runs/<run_id>/cancel")
    def cancel_run(run_id: str) -> ResponseReturnValue:
        own_run(run_id)
        control.cancel(site, run_id)
        return {}, 202

    @api.post("/calls/<call_id>/decision")
    def decide_call(call_id: str) -> ResponseReturnValue:
        call = site.store.calls.get(call_id)
        conversation, body = own_run(call.run_id if call else ""), read_body()
        approve, jwt = required(body, "approve", bool), audience.identity(body)
        if approve:
            identity.renew(site, conversation, jwt)
        return {"approved": control.decide(site, call_id, approve)}
