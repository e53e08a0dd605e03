"""Erasing conversations: when somebody asks, and when their time is up."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from deskbell.errors import Refused
from deskbell.records.theme import Theme
from deskbell.runs import transitions
from deskbell.site import Site

log = logging.getLogger(__name__)
DAY_SECONDS = 86_400
BATCH = 200
OPEN_ITEM_DAYS = 60  # on top of the theme's, while somebody still has to see to a conversation


def erase(site: Site, conversation_ids: Iterable[str]) -> None:
    store = site.store
    for conversation_id in conversation_ids:
        with store.transaction():
            store.conversations.touch(conversation_id)
            active = store.runs.active(conversation_id)
            if active and (run := store.runs.lock(active.id)) and run.ended_at is None:
                transitions.abort(site, run, "cancelled")
            store.conversations.delete(conversation_id)
    store.database.scrub()


def sweep(site: Site) -> None:
    store = site.store
    for name in store.conversations.themes():
        if (days := retention_days(site, name)) is not None:
            usual, if_open = days * DAY_SECONDS, (days + OPEN_ITEM_DAYS) * DAY_SECONDS
            while expired := store.conversations.idle_for(name, usual, if_open, BATCH):
                erase(site, expired)
                log.info('Erased %d conversations of "%s" that were older than %g days.', len(expired), name, days)
    store.rates.forget_cleared()
    store.spending.forget_payers((datetime.now(UTC) - timedelta(days=1)).date().isoformat())
    store.database.scrub()


def retention_days(site: Site, name: str) -> float | None:
    """None for a theme that cannot be read, and may well ask for longer than the default."""
    try:
        return site.theme(name).retention_days
    except Refused as refusal:
        return Theme.retention_days if refusal.code == "not_found" else None
