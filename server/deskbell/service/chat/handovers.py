"""A person in the bot's place: a visitor asks for one, and an editor takes over, replies and hands back."""

from deskbell.errors import Refused
from deskbell.records.conversation import Conversation, Message
from deskbell.runs import transitions
from deskbell.runs.built_in.handover import mail_later
from deskbell.service.chat import limits
from deskbell.site import Site

REASON_CHARACTERS = 500


def ask_for_staff(site: Site, conversation: Conversation, contact: str, address: str) -> None:
    """Put the conversation in the inbox without the model. The visitor's last message is the reason."""
    store = site.store
    if conversation.source != "visitor" or not site.theme(conversation.theme).handover:
        raise Refused("not_found", "This chat has no staff to ask.")
    with store.transaction():
        store.conversations.touch(conversation.id)
        questions = [it.text for it in store.conversations.messages(conversation.id) if it.role == "visitor"]
        if not questions:
            raise Refused("not_found", "This conversation has no message yet. Send one first.")
        is_open = (earlier := store.handovers.get(conversation.id)) and earlier.state != "closed"
        if not is_open:
            limits.admit_request_for_staff(site, address)
        reason = earlier.reason if earlier and is_open else questions[-1][:REASON_CHARACTERS]
        if store.handovers.request(conversation.id, reason, contact):
            mail_later(site, conversation.id)


def take_over(site: Site, conversation: Conversation) -> None:
    """Stops the answer under way. The conversation's row is held, so no message can start another meanwhile."""
    store = site.store
    with store.transaction():
        if not store.conversations.touch(conversation.id):
            raise Refused("not_found", "There is no such conversation.")
        active = store.runs.active(conversation.id)
        if active and (run := store.runs.lock(active.id)) and run.ended_at is None:
            store.events.add(run.id, "handover", {"state": "held"})
            transitions.abort(site, run, "cancelled")
        store.handovers.hold(conversation.id)


def reply(site: Site, conversation: Conversation, text: str) -> None:
    """Takes over if need be. The same reply twice in a row is a double click, and is stored once."""
    store = site.store
    with store.transaction():
        take_over(site, conversation)
        last = store.conversations.messages(conversation.id)[-1:]
        if not (last and last[0].role == "staff" and last[0].text == text):
            store.conversations.add_message(conversation.id, Message("staff", text))


def hand_back(site: Site, conversation: Conversation) -> None:
    site.store.handovers.close(conversation.id)
