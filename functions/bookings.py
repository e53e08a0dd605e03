"""book_seat: a typed function with a preview. Reserves seats once per call, and never more than the room holds."""

import datetime
import sqlite3
from contextlib import closing
from typing import Annotated

from pydantic import Field

from deskbell import Context, ToolError, ToolResult

from . import programme

LONGEST_NAME = 100
SCHEMA = """
CREATE TABLE IF NOT EXISTS bookings (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    call_id TEXT NOT NULL UNIQUE,
    event TEXT NOT NULL,
    day TEXT NOT NULL,
    name TEXT NOT NULL,
    seats INTEGER NOT NULL CHECK (seats > 0)
)
"""
CONFIRMATION = {
    "en": "Booking no. {number} for {name} is confirmed. Seats: {seats}.",
    "de": "Reservierung Nr. {number} für {name} ist bestätigt. Plätze: {seats}.",
}
PREVIEW = {
    "en": "Reserve seats for {title} on {when}. Price in all: {price}.",
    "de": "Plätze für {title} am {when} reservieren. Gesamtpreis: {price}.",
}


def describe_booking(event: str, date: datetime.date, seats: int, context: Context) -> str:
    """Say what the visitor is about to approve, or refuse before they are asked."""
    language = programme.language_for(context.language)
    found = _find_event(event, language)
    _seats_on(found, date, language, context)
    when, price = programme.when(found, date, language), programme.price(seats * found.price_eur, language)
    return PREVIEW[language].format(title=found.wording[language].title, when=when, price=price)


def book_seat(
    event: str, date: datetime.date, name: str, seats: Annotated[int, Field(ge=1, le=6)], context: Context
) -> ToolResult:
    """Books seats. Use it only when asked to book, and ask for any missing detail first."""
    language = programme.language_for(context.language)
    found = _find_event(event, language)
    title, name = found.wording[language].title, " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise ToolError(f"Ask for the visitor's name, of at most {LONGEST_NAME} characters.")

    with closing(sqlite3.connect(context.data_dir / "bookings.db", timeout=20)) as db, db:
        # The write lock comes first, so nobody takes the seats between counting and booking them.
        db.execute("BEGIN IMMEDIATE")
        db.execute(SCHEMA)
        # A call that is repeated after a crash finds its booking, even if the event is full by now.
        booking = db.execute("SELECT number FROM bookings WHERE call_id = ?", [context.call_id]).fetchone()
        if booking:
            number = booking[0]
        else:
            capacity = _seats_on(found, date, language, context)
            (taken,) = db.execute(
                "SELECT coalesce(sum(seats), 0) FROM bookings WHERE event = ? AND day = ?",
                [found.id, str(date)],
            ).fetchone()
            if taken + seats > capacity:
                raise ToolError(f"Not booked. Seats left for {title} on {date}: {max(0, capacity - taken)}.")
            number = db.execute(
                "INSERT INTO bookings (call_id, event, day, name, seats) VALUES (?, ?, ?, ?, ?)",
                [context.call_id, found.id, str(date), name, seats],
            ).lastrowid

    when = programme.when(found, date, language)
    text = CONFIRMATION[language].format(number=number, name=name, seats=seats)
    return ToolResult(f"{text} {title}: {when}", cards=[{"title": title, "subtitle": when, "text": text}])


def _seats_on(event: programme.Event, day: datetime.date, language: str, context: Context) -> int:
    """Give the size of the room, if the event can be booked for that day."""
    title = event.wording[language].title
    if not event.is_ahead_on(day, context.now):
        raise ToolError(f"{title} cannot be booked for {day}. Look up its dates with get_events.")
    if event.seats is None:
        raise ToolError(f"{title} needs no booking: just come along.")
    return event.seats


def _find_event(wanted: str, language: str) -> programme.Event:
    """The event with that title in either language, or the only one whose title contains it."""
    events = programme.load()
    part = wanted.strip().casefold()
    titled = [(event, [wording.title.casefold() for wording in event.wording.values()]) for event in events]
    exact = [event for event, titles in titled if part in titles]
    found = exact or [event for event, titles in titled if any(part in title for title in titles)]
    if len(found) != 1:
        choices = ", ".join(event.wording[language].title for event in found or events)
        raise ToolError(f"Not booked: {wanted!r} does not name one event. Choose from: {choices}.")
    return found[0]
