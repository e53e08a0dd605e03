"""Erasing because a visitor or an editor asks for it. Unlike retention, this takes the saved cases too."""

from collections.abc import Callable, Sequence

from deskbell.records.case import SavedCase
from deskbell.runs import retention
from deskbell.service import cases
from deskbell.site import Site


def erase_conversation(site: Site, conversation_id: str) -> None:
    _erase(site, [conversation_id], lambda: site.store.cases.of_conversation(conversation_id))


def erase_visitor(site: Site, visitor_id: str) -> int:
    """Everything of one signed-in visitor, on every theme. Says how many conversations that was."""
    conversation_ids = site.store.conversations.of_visitor(visitor_id)
    _erase(site, conversation_ids, lambda: site.store.cases.of_visitor(visitor_id))
    return len(conversation_ids)


def _erase(site: Site, conversation_ids: Sequence[str], their_cases: Callable[[], list[SavedCase]]) -> None:
    # The cases go first: after a crash, a conversation that is left lets its visitor ask again.
    cases.delete(site, their_cases())
    retention.erase(site, conversation_ids)
    cases.delete(site, their_cases())  # one that an editor saved in between
