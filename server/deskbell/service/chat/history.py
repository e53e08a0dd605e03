"""The conversations that belong to one visitor."""

from collections.abc import Mapping

from deskbell.errors import Refused
from deskbell.records import Json
from deskbell.records.conversation import Conversation, Source, Summary
from deskbell.site import Site

MOST_LISTED = 100
CLAIM_SECONDS = 30 * 60


def list_conversations(
    site: Site, theme: str, source: Source, claims: Json | None, tokens: Mapping[str, str]
) -> list[Summary]:
    """List a signed-in visitor's conversations, or else the anonymous ones that `tokens` open, by id."""
    conversations = site.store.conversations
    if claims:
        return conversations.summaries_of_visitor(theme, source, claims["sub"], MOST_LISTED)
    return conversations.summaries_by_token(theme, source, tokens)


def claim(site: Site, conversation: Conversation, claims: Json) -> None:
    """Make an anonymous conversation the signed-in visitor's. An older one may be an earlier user's of the browser."""
    conversations = site.store.conversations
    with site.store.transaction():
        conversations.claim(conversation.id, claims, CLAIM_SECONDS)
        current = conversations.get(conversation.id)
    if not (current and current.visitor and current.visitor["sub"] == claims["sub"]):
        raise Refused("not_claimable", "Only an anonymous conversation of the last 30 minutes can be carried on.")
