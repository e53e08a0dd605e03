"""Arguments that each language writes in its own way: dates, times, numbers, yes and no."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from deskbell.records import Json


@dataclass(frozen=True)
class Calendar:
    """The time zone in which a call's times are shown, and the day that is assumed for a time without a date."""

    zone: ZoneInfo
    day: date

    @classmethod
    def for_call(cls, timezone: str, arguments: Json) -> "Calendar":
        zone = ZoneInfo(timezone)
        for value in arguments.values():
            with suppress(TypeError, ValueError):
                return cls(zone, datetime.strptime(value, "%Y-%m-%d").date())
        return cls(zone, datetime.now(zone).date())


def typed_value(value: object, schemas: list[Json], calendar: Calendar) -> Json | None:
    """Return a value as {kind, value} for the widget to format, or None if it is shown as it stands."""
    if isinstance(value, bool):
        return {"kind": "boolean", "value": value}
    if isinstance(value, int | float):
        # An integer may be a year or a seat number, which must not be grouped like an amount.
        is_amount = isinstance(value, float) or any("number" in str(schema.get("type")) for schema in schemas)
        return {"kind": "number", "value": json.dumps(value)} if is_amount else None
    for kind in (schema.get("format") for schema in schemas):
        with suppress(ValueError, OverflowError):
            if isinstance(value, str) and (moment := _wall_clock(value.upper(), kind, calendar)):
                return {"kind": kind, "value": moment.replace(tzinfo=None).isoformat(timespec="seconds")}
    return None


def _wall_clock(text: str, kind: object, calendar: Calendar) -> datetime | None:
    """Parse a date or time, and convert it to the theme's zone. Return None if it should be shown as written."""
    if kind == "date":
        return datetime.strptime(text, "%Y-%m-%d")
    if kind == "date-time":
        moment = datetime.fromisoformat(text)
        return moment.astimezone(calendar.zone) if moment.tzinfo else moment
    if kind != "time":
        return None
    moment = datetime.combine(calendar.day, time.fromisoformat(text))
    # Without its date, a time in the zone's summer offset must not be moved by today's winter offset.
    offsets = {datetime(calendar.day.year, month, 1, tzinfo=calendar.zone).utcoffset() for month in (1, 7)}
    if moment.utcoffset() in (None, *offsets):
        return moment
    local = moment.astimezone(calendar.zone)
    return local if local.date() == calendar.day else None  # or the date beside it would be wrong
