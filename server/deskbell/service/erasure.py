"""Erasing because a visitor or an editor asks for it."""

from deskbell.runs import retention
from deskbell.site import Site


def erase_conversation(site: Site, conversation_id: str) -> None:
    retention.erase(site, [conversation_id])


def erase_visitor(site: Site, visitor_id: str) -> int:
    """Everything of one signed-in visitor, on every theme. Says how many conversations that was."""
    conversation_ids = site.store.conversations.of_visitor(visitor_id)
    retention.erase(site, conversation_ids)
    return len(conversation_ids)
