"""When a bot's staff are in."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SPAN = re.compile(r"(\d\d?):(\d\d)\s*[-–]\s*(\d\d?):(\d\d)")


def next_opening(hours: Mapping[str, str], now: datetime) -> datetime | None:
    """Give when the staff are in again, in the zone of `now`. None if they are in, or keep no hours."""
    for ahead in range(-1, 370 if hours else -1):
        day = now.date() + timedelta(days=ahead)
        for start, end in sorted(spans(_hours_on(hours, day))):
            midnight = datetime.combine(day, time(), now.tzinfo)
            if now < midnight + end:
                return midnight + start if now < midnight + start else None
    return None


def spans(text: str) -> list[tuple[timedelta, timedelta]]:
    found = (list(map(int, span)) for span in SPAN.findall(text))
    pairs = ((timedelta(hours=a, minutes=b), timedelta(hours=c, minutes=d)) for a, b, c, d in found)
    return [(start, end if end > start else end + timedelta(days=1)) for start, end in pairs]  # past midnight


def _hours_on(hours: Mapping[str, str], day: date) -> str:
    """A date beats a weekday, and that a range such as "mon-fri"."""
    for key in (day.isoformat(), DAYS[day.weekday()]):
        if key in hours:
            return hours[key]
    for key, text in hours.items():
        first, _, last = key.partition("-")
        if last in DAYS and (day.weekday() - DAYS.index(first)) % 7 <= (DAYS.index(last) - DAYS.index(first)) % 7:
            return text
    return ""
