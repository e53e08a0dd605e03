"""The first page: what needs attention, each bot's state, its figures, and the health of the queues."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from flask import Blueprint, render_template, request

from deskbell.records.theme import Theme
from deskbell.service.operations.check import find_faults
from deskbell.site import Site
from deskbell.store.spending import Balance
from deskbell.store.statistics import Counts
from deskbell.web.admin import formats
from deskbell.web.admin.bots import bot_labels, bot_views, chosen_bot, count_errors
from deskbell.web.admin.overview.charts import bar_chart

DAYS = 30
RECENT_DAYS = 7


@dataclass(frozen=True)
class Day:
    label: str
    counts: Counts
    spent: Balance


@dataclass(frozen=True)
class History:
    theme: Theme
    days: list[Day]  # today last

    @property
    def total(self) -> Counts:
        return sum((day.counts for day in self.days), Counts())

    @property
    def share_of_cap(self) -> float:
        """Today's, in dollars or in tokens: whichever is nearer its limit."""
        spent, limits = self.days[-1].spent, self.theme.limits
        pairs = ((spent.usd, limits.daily_usd), (spent.tokens, limits.daily_tokens))
        return max(used / limit if limit else float(used > 0) for used, limit in pairs)


@dataclass(frozen=True)
class Queue:
    name: str
    consumers: int
    waiting: int
    running: int


def add_routes(backend: Blueprint, site: Site) -> None:
    backend.context_processor(lambda: {"bot_labels": lambda names: bot_labels(site, names)})

    @backend.get("", strict_slashes=False)
    def overview() -> str:
        bots, faults = bot_views(site), find_faults(site)
        histories = {bot.name: _history(site, bot.serving) for bot in bots if bot.serving}
        wanted = request.args.get("theme")
        chosen = chosen_bot(wanted if wanted in histories else None, list(histories))
        return render_template(
            "admin/overview.html",
            bots=bots,
            errors=count_errors(faults),
            warnings=len(faults) - count_errors(faults),
            unsettled=site.store.archive.count_unsettled(),
            recent=sum((day.counts for own in histories.values() for day in own.days[-RECENT_DAYS:]), Counts()),
            histories=histories,
            history=histories.get(chosen or ""),
            unanswered=[name for name in histories if site.store.knowledge.has_unanswered(name)],
            inventing=site.store.grounding.count_inventing_answers(timedelta(days=RECENT_DAYS).total_seconds()),
            queues=_queues(site),
            bar_chart=bar_chart,
            is_password_generated=not site.settings.admin_password,
        )


def _history(site: Site, theme: Theme) -> History:
    today = datetime.now(ZoneInfo(theme.timezone)).date()
    dates = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    counts = site.store.statistics.by_day(theme.name, str(dates[0]))
    spent = site.store.spending.by_day(theme.name, str(dates[0]))
    days = [
        Day(formats.day(day), counts.get(str(day), Counts()), spent.get(str(day), Balance(0, 0, 0, 0))) for day in dates
    ]
    return History(theme, days)


def _queues(site: Site) -> list[Queue]:
    consumers, runs = site.store.consumers.by_queue(), site.store.runs.unfinished()
    return [
        Queue(name, consumers.get(name, 0), runs.get((name, "queued"), 0), runs.get((name, "running"), 0))
        for name in sorted(site.named_queues() | {queue for queue, _ in runs})
    ]
