"""Ending what has had its time: conversations, take-overs, and the audit log's entries."""

import logging
from datetime import UTC, datetime, timedelta

from deskbell.errors import Refused
from deskbell.records.theme import Theme
from deskbell.service.archive import erasure
from deskbell.site import Site

log = logging.getLogger(__name__)
DAY_SECONDS = 86_400
BATCH = 200
OPEN_ITEM_DAYS = 60  # on top of the theme's, while somebody still has to see to a conversation


def sweep(site: Site) -> None:
    store = site.store
    for theme in site.themes_from_files():  # in the database, so that it outlives the theme on every machine
        store.values.set(f"retention_days:{theme.name}", str(theme.retention_days))
        store.handovers.end_forgotten(theme.name, theme.takeover_hours * 3600)
    for name in store.conversations.themes():
        if (days := retention_days(site, name)) is not None:
            usual, if_open = days * DAY_SECONDS, (days + OPEN_ITEM_DAYS) * DAY_SECONDS
            while expired := store.conversations.idle_for(name, usual, if_open, BATCH):
                erasure.erase(site, expired)
                log.info('Erased %d conversations of "%s" that were older than %g days.', len(expired), name, days)
        else:
            log.error('Nothing of "%s" is erased until its conf.json is valid. Run `deskbell check`.', name)
    store.audit.forget_older_than(site.settings.audit_days * DAY_SECONDS)
    store.receipts.forget_old()
    store.rates.forget_cleared()
    store.spending.forget_payers((datetime.now(UTC) - timedelta(days=1)).date().isoformat())
    store.database.scrub()


def retention_days(site: Site, name: str) -> float | None:
    """As the theme says, or last said. None if that cannot be read, since it may well ask for long."""
    if name in site.themes.names() and any("retention" in fault.place.lower() for fault in site.themes.faults(name)):
        return None
    try:
        return site.published_theme(name).retention_days
    except Refused as refusal:
        if last := site.store.values.get(f"retention_days:{name}"):
            return float(last)
        return Theme.retention_days if refusal.code == "not_found" else None
