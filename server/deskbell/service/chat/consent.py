"""A visitor's agreement to the owner's text, which a theme can require before anything is stored."""

import hashlib
from dataclasses import dataclass

from deskbell import languages
from deskbell.errors import Refused
from deskbell.records.theme import Theme
from deskbell.site import Site


@dataclass(frozen=True)
class Agreement:
    """What a client says that its visitor has agreed to."""

    version: str
    language: str
    seconds_ago: int


def wording(theme: Theme) -> str:
    built_in = languages.texts(languages.own_or_english(theme.visitor_language, "widget"), "widget")
    return str(theme.widget.get("strings", {}).get("consent") or built_in["consent"])


def current_version(theme: Theme) -> str | None:
    """Digest the wording in all languages, so that one agreement holds on every page. None if none is required."""
    if not theme.widget.get("consent"):
        return None
    wordings = sorted({wording(theme.in_language(language)) for language in theme.languages})
    return hashlib.sha256("\0".join(wordings).encode(errors="replace")).hexdigest()[:16]


def require(site: Site, theme: Theme, agreement: Agreement | None, conversation_id: str | None = None) -> None:
    """Refuse unless the visitor agrees to today's wording, or has done so in this conversation."""
    version = current_version(theme)
    if version is None or (agreement and agreement.version == version):
        return
    earlier = site.store.conversations.consents(conversation_id) if conversation_id else []
    if not any(consent.version == version for consent in earlier):
        raise Refused("consent_required", 'The visitor must first agree to the current text. Send it as "consent".')


def record(site: Site, theme: Theme, agreement: Agreement | None, conversation_id: str) -> None:
    if agreement and agreement.version == current_version(theme):
        text = wording(theme.in_language(agreement.language))
        site.store.conversations.add_consent(conversation_id, agreement.version, text, agreement.seconds_ago)
