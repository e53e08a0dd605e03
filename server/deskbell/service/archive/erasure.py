"""Erasing conversations. When a visitor or an editor asks for it, the tests saved from them go too."""

from collections.abc import Callable, Sequence

from deskbell.records.saved_test import SavedTest
from deskbell.service.chat import control
from deskbell.service.editing import saved_tests
from deskbell.site import Site


def erase(site: Site, conversation_ids: Sequence[str]) -> None:
    for conversation_id in conversation_ids:
        control.delete(site, conversation_id)
    site.store.database.scrub()


def erase_conversation(site: Site, conversation_id: str) -> None:
    _erase_with_tests(site, [conversation_id], lambda: site.store.saved_tests.of_conversation(conversation_id))


def erase_visitor(site: Site, visitor_id: str) -> int:
    """Everything of one signed-in visitor, on every theme. Says how many conversations that was."""
    conversation_ids = site.store.conversations.of_visitor(visitor_id)
    _erase_with_tests(site, conversation_ids, lambda: site.store.saved_tests.of_visitor(visitor_id))
    return len(conversation_ids)


def _erase_with_tests(site: Site, conversation_ids: Sequence[str], their_tests: Callable[[], list[SavedTest]]) -> None:
    # The tests go first: after a crash, a conversation that is left lets its visitor ask again.
    saved_tests.delete(site, their_tests())
    erase(site, conversation_ids)
    saved_tests.delete(site, their_tests())  # one that an editor saved in between
