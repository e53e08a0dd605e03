"""What an editor does with a visitor's conversation: take it over, reply, hand it back."""

from deskbell.errors import Refused
from deskbell.records.conversation import Conversation, Message
from deskbell.runs import transitions
from deskbell.site import Site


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
