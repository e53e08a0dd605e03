"""Times of day, as minutes since midnight."""

import functools
from collections.abc import Iterator

import regex

from deskbell.runs.grounding.facts.values import Fact, Value, spelt_out

DAY_MINUTES = 24 * 60
_UNTIL = r"\p{Zs}?(?:\p{Pd}|to|until|till|bis|and|und|à|a|et|y|至|到)\p{Zs}?"
_HOUR, _MINUTES = r"(?:2[0-4]|[01]?\d)", r"[0-5]\d"
_CLOCK = rf"(?P<clock>{_HOUR}(?:[:.]{_MINUTES}|h{_MINUTES})?(?:\p{{Zs}}?[ap]\.?m\b)?)"
_BARE_HOURS = regex.compile(
    rf"(?<![\d.,:-]){_CLOCK}{_UNTIL}{_CLOCK}(?![\d-])|(?<=\b(?:at|um|ab|bis|from|until|till) ){_CLOCK}(?!\d)", regex.I
)


@functools.cache
def pattern() -> regex.Pattern[str]:
    # Alone, "12.50" may be a price and "24 h" a duration.
    unit = r"\p{Zs}?(?:uhr\b|o['’]clock\b|[点點])|(?<![^\d]24|\b24)h\b"
    sure = rf"(?:{unit}|(?<=[ap]\.?m|[:h]{_MINUTES})(?::{_MINUTES})?(?!\d))"
    return regex.compile(rf"(?<![\d.,:])(?:{_CLOCK}(?:{unit})?{_UNTIL})?{_CLOCK}{sure}", regex.IGNORECASE)


def read(match: regex.Match[str], has_late_hours: bool = False) -> Iterator[Fact]:
    """Read "6:00" as morning or evening, unless it stands in a text that has times such as 18:00."""
    clocks = match.captures("clock")
    for clock in clocks:
        hours, minutes, half = regex.fullmatch(r"(\d+)\D?(\d\d)?\s?([ap])?.*", clock.lower()).groups()
        hour = int(hours)
        if half:
            candidates = {hour % 12 + (12 if half == "p" else 0)}
        elif hour > 12 or hours.startswith("0") or has_late_hours:
            candidates = {hour}
        else:
            candidates = {hour, hour + 12}
        readings = frozenset(("time", (each * 60 + int(minutes or 0)) % DAY_MINUTES) for each in candidates)
        yield Fact(match[0] if len(clocks) == 1 or clock.isdecimal() else clock, readings)


def given_in(text: str) -> Iterator[Value]:
    has_late_hours = bool(regex.search(r"\b(?:1[3-9]|2[0-4]):[0-5]\d", text))
    for match in (*pattern().finditer(text), *_BARE_HOURS.finditer(text)):
        yield from (reading for fact in read(match, has_late_hours) for reading in fact.readings)
    for word, hour in spelt_out("named_hours").items():
        if regex.search(rf"(?i)\b{word}\b", text):
            yield "time", hour * 60
