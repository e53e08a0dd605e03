"""The inbox of visitors who ask for a person, and the panel in which an editor answers them."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from deskbell.errors import Refused
from deskbell.records import Json
from deskbell.records.conversation import Conversation
from deskbell.records.handover import HandoverState
from deskbell.service.chat import handovers
from deskbell.site import Site
from deskbell.store.handovers import MOST_COUNTED
from deskbell.web.admin.language import _

PAGE_SIZE = 25
REPLY_CHARACTERS = 4000


def add_routes(backend: Blueprint, site: Site) -> None:
    backend.context_processor(
        lambda: {
            "count_waiting": lambda: _count_waiting(site),
            "handover_panel": lambda conversation: _panel(site, conversation),
        }
    )

    @backend.get("/inbox")
    def inbox() -> str:
        held, waiting = _page(site, "held"), _page(site, "waiting")
        names = {handover.theme for handover in held["handovers"] + waiting["handovers"]}
        return render_template(
            "admin/inbox.html",
            held=held,
            asking=waiting,
            bots={name: site.theme_or_default(name) for name in names},
            is_offered=any(theme.handover for theme in site.serving_themes()),
        )

    @backend.post("/inbox/<conversation_id>/take")
    def take_over(conversation_id: str) -> ResponseReturnValue:
        handovers.take_over(site, _with_visitor(site, conversation_id))
        return _back_to_panel(conversation_id)

    @backend.post("/inbox/<conversation_id>/reply")
    def reply_to_visitor(conversation_id: str) -> ResponseReturnValue:
        text = request.form.get("text", "").replace("\r\n", "\n").strip()
        if not 0 < len(text) <= REPLY_CHARACTERS:
            raise Refused("bad_request", _("A reply needs some text, and at most 4,000 characters. Nothing was sent."))
        handovers.reply(site, _with_visitor(site, conversation_id), text)
        return _back_to_panel(conversation_id)

    @backend.post("/inbox/<conversation_id>/close")
    def hand_back(conversation_id: str) -> ResponseReturnValue:
        handovers.hand_back(site, _conversation(site, conversation_id))
        flash(_("Done. The bot answers the visitor's next message."), "good")
        return redirect(url_for("admin.inbox"), 303)


def _count_waiting(site: Site) -> int | str:
    count = site.store.handovers.count_waiting()
    return count if count < MOST_COUNTED else f"{MOST_COUNTED - 1}+"


def _page(site: Site, state: HandoverState) -> Json:
    after = request.args.get(f"{state}_since", 0.0, type=float), request.args.get(f"{state}_after", "")
    found = site.store.handovers.page(state, after, PAGE_SIZE + 1)
    following = None
    if len(found) > PAGE_SIZE:
        last = found[PAGE_SIZE - 1]
        position: Json = {f"{state}_since": last.created_at, f"{state}_after": last.conversation_id}
        following = url_for("admin.inbox", **position)
    return {"handovers": found[:PAGE_SIZE], "following": following, "is_first": not after[1]}


def _panel(site: Site, conversation: Conversation) -> Json:
    return {
        "handover": site.store.handovers.get(conversation.id),
        "last_reply": "".join(site.store.handovers.replies(conversation.id)[-1:]),
        "timezone": site.theme_or_default(conversation.theme).timezone,
        "characters": REPLY_CHARACTERS,
    }


def _conversation(site: Site, conversation_id: str) -> Conversation:
    conversation = site.store.conversations.get(conversation_id)
    if conversation is None:
        raise Refused("not_found", "There is no such conversation.")
    return conversation


def _with_visitor(site: Site, conversation_id: str) -> Conversation:
    conversation = _conversation(site, conversation_id)
    if conversation.source != "visitor":
        raise Refused("bad_request", _("This conversation did not come from the chat, so nobody would see a reply."))
    return conversation


def _back_to_panel(conversation_id: str) -> ResponseReturnValue:
    return redirect(url_for("admin.conversation", conversation_id=conversation_id, _anchor="reply"), 303)
