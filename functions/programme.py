"""The recurring events in events.json, and the days they fall on."""

import json
from dataclasses import dataclass, fields
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from deskbell import ToolError

WEEKDAYS = {
    "en": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "de": ("Montag", "Dienstag", "Mittwoch", "Donnerstag", "Freitag", "Samstag", "Sonntag"),
}
DAYS_AHEAD = 365  # how far the programme is published


@dataclass(frozen=True)
class Wording:
    title: str
    room: str
    description: str
    keywords: str


@dataclass(frozen=True)
class Event:
    id: str
    weekdays: tuple[int, ...]  # Monday is 0
    weeks_of_month: tuple[int, ...]  # (1, 3): on the first and third such weekday of a month
    time: time
    price_eur: float
    seats: int | None  # None: no booking needed
    wording: dict[str, Wording]  # by language

    def is_ahead_on(self, day: date, now: datetime) -> bool:
        """Whether it is in the programme for that day and has not begun."""
        return (
            day.weekday() in self.weekdays
            and (day.day + 6) // 7 in self.weeks_of_month
            and datetime.combine(day, self.time, now.tzinfo) > now
            and (day - now.date()).days <= DAYS_AHEAD
        )


def load() -> list[Event]:
    """Every event, earliest in the day first. Read on each call, so that edits apply at once."""
    text = Path(__file__).with_name("events.json").read_text(encoding="utf-8-sig")
    try:
        return sorted(map(_event, json.loads(text)), key=lambda event: event.time)
    except KeyError as error:
        raise ValueError(f"functions/events.json: an event lacks the key {error}. Add it.") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"functions/events.json: {error}") from error


def _event(row: dict[str, Any]) -> Event:
    return Event(
        id=row["id"],
        weekdays=tuple(_weekday(name.strip().capitalize()) for name in row["weekdays"]),
        weeks_of_month=tuple(map(int, row.get("weeks_of_month", range(1, 6)))),
        time=time.fromisoformat(row["time"].strip().zfill(5)),
        price_eur=float(row["price_eur"]),
        seats=None if row["seats"] is None else int(row["seats"]),
        wording={language: Wording(*(row[language][field.name] for field in fields(Wording))) for language in WEEKDAYS},
    )


def _weekday(name: str) -> int:
    if name not in WEEKDAYS["en"]:
        raise ValueError(f"{name!r} is no weekday. Use one of {', '.join(WEEKDAYS['en'])}.")
    return WEEKDAYS["en"].index(name)


def language_for(theme_language: str) -> str:
    return "de" if theme_language.lower().startswith("de") else "en"


def read_date(text: str) -> date:
    try:
        return datetime.fromisoformat(text.strip()).date()
    except ValueError:
        raise ToolError(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None


def when(event: Event, day: date, language: str) -> str:
    weekday = WEEKDAYS[language][day.weekday()]
    if language == "de":
        return f"{weekday}, {day:%d.%m.%Y}, {event.time:%H:%M} Uhr"
    return f"{weekday}, {day.day} {day:%B %Y}, {event.time:%H:%M}"


def price(euros: float, language: str) -> str:
    amount = f"{euros:.2f}".removesuffix(".00")
    return f"{amount.replace('.', ',')} €" if language == "de" else f"€{amount}"
