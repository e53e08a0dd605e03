"""Finds prices, times, phone numbers, mail and web addresses in a text, and what each could stand for.

An answer is read strictly, so that only what is surely such a fact is marked. What the model was given is read
generously, since a table or a function's JSON often has a bare number where the answer has "12 euros".
Every repetition in the patterns is bounded, so the time grows with the length of the text and no faster.
"""

import functools
import html
import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import unquote

import regex

from deskbell import languages

Value = tuple[str, object]  # a kind of fact, and one reading of it
DAY_MINUTES = 24 * 60
PHONE_DIGITS = 7


class Fact(NamedTuple):
    text: str  # as it is spelt
    readings: frozenset[Value]  # any of which would bear it out


def unsupported(answer: str, given: Iterable[str]) -> list[str]:
    """List the answer's facts that stand in none of the given texts, in any spelling."""
    open_facts = facts_in(answer)
    for text in given:
        if open_facts:
            known = set(_values_in(text))
            open_facts = [fact for fact in open_facts if known.isdisjoint(fact.readings)]
    return list(dict.fromkeys(fact.text for fact in open_facts))


def facts_in(answer: str) -> list[Fact]:
    """Each kind takes its matches out of the text, so that the digits of an address are no phone number."""
    found, rest = list[Fact](), regex.sub(r"\*{1,3}|`|(?<!\w)_{1,3}|_{1,3}(?!\w)", "", answer)
    for pattern, read in (
        (_MAIL, _mail),
        (_WEB, _web),
        (_DATE, None),
        (_price_pattern(), _price),
        (_time_pattern(), _time),
        (_PHONE, _phone),
    ):
        if read:
            found += [fact for match in pattern.finditer(rest) for fact in read(match)]
        rest = pattern.sub("\0", rest)
    return found


def _values_in(text: str) -> Iterator[Value]:
    text = html.unescape(regex.sub(r"(?:\\u[0-9a-fA-F]{4})|\\[nt/]", lambda m: json.loads(f'"{m[0]}"'), text))
    text = regex.sub(r"[*`]|\\(?=[_.$-])", "", text)
    for match in _MAIL.finditer(regex.sub(r"(?i) ?[(\[]at[)\]] ?", "@", text)):
        yield from (("mail", match[0].lower()), ("web", match[0].lower().partition("@")[2]))
    for match in _WEB.finditer(text):
        address = _web_address(match[0])
        yield from (("web", address[: cut.start()]) for cut in regex.finditer(r"[/?]|$", address))
    for match in _DIGITS.finditer(text):
        yield from _phone_spellings(match[0])
    text = _DATE.sub(" ", text)
    for match in _price_pattern().finditer(text):
        for fact in _price(match):
            yield from (reading for reading in fact.readings if reading[0] != "amount")
    for match in _BARE_AMOUNT.finditer(text):
        yield from (("amount", amount) for amount in _amounts(match[0]))
    has_late_hours = bool(regex.search(r"\b(?:1[3-9]|2[0-4]):[0-5]\d", text))
    for pattern in (_time_pattern(), _BARE_HOURS):
        for match in pattern.finditer(text):
            yield from (reading for fact in _time(match, has_late_hours) for reading in fact.readings)
    for word, hour in _words("named_hours").items():
        if regex.search(rf"(?i)\b{word}\b", text):
            yield "time", hour * 60


@functools.cache
def _words(key: str) -> dict[str, int]:
    parts = (languages.texts(code, "answers").get(key, {}) for code in languages.having("answers"))
    return {word: number for part in parts for word, number in part.items()}


# Addresses

_MAIL = regex.compile(r"(?<![\w.+-])\w[\w.+-]{0,63}@(?:[\w-]{1,63}\.){1,8}\p{Latin}{2,24}")
_ENDINGS = "com|org|net|info|eu|de|at|ch|uk|fr|es|it|nl|io|gov|edu|cn"
_URL_PART = r"[^\s<>\"'()\[\]|\0\p{Han}，。]"
_WEB = regex.compile(
    rf"(?<![\w.@/-])(?:(?i:https?://|www\.){_URL_PART}{{1,2000}}"
    rf"|(?:[a-z0-9-]{{2,63}}\.){{1,6}}(?:{_ENDINGS})\b(?:/{_URL_PART}{{0,2000}})?)(?<![.,;:!?])"
)


def _mail(match: regex.Match[str]) -> Iterator[Fact]:
    yield Fact(match[0], frozenset({("mail", match[0].lower())}))


def _web(match: regex.Match[str]) -> Iterator[Fact]:
    yield Fact(match[0], frozenset({("web", _web_address(match[0]))}))


def _web_address(text: str) -> str:
    return str(regex.sub(r"^(?:https?://)?(?:www\.)?|/?(?:#.*)?$", "", unquote(text).lower()))


# Phone numbers

_SEPARATOR = r"[\p{Zs}./()\p{Pd}]{0,3}"
_DIGITS = regex.compile(rf"(?<!\d)\+?\d(?:{_SEPARATOR}\d){{5,40}}")
_PHONE = regex.compile(
    rf"(?<![\w+.,/-])(?:(?:\+\d|\(?0\d)(?:{_SEPARATOR}\d){{5,15}}"
    r"|(?:1[ -])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}|\d{3}-\d{4}"
    rf"|(?<=(?i:tel|phone|call|fax|nummer|numéro|número|电话)\D{{0,15}})\d(?:{_SEPARATOR}\d){{6,14}})(?![\w:])"
)
_DATE = regex.compile(
    r"(?<![\d./-])(?:(?:19|20)\d\d-[01]\d-[0-3]\d(?!\d)T?|[0-3]?\d([./-])[01]?\d\1(?:19|20)\d\d(?!\d)|\d\d\.\d\d\.\d\d\b(?!\.\d))"
)


def _phone(match: regex.Match[str]) -> Iterator[Fact]:
    if readings := frozenset(_national_numbers(match[0])):
        yield Fact(match[0], readings)


def _national_numbers(text: str) -> Iterator[Value]:
    """Drop the leading zero or, since its length cannot be told, each possible country code."""
    digits = regex.sub(r"\D", "", text.replace("(0)", ""))
    has_country = text.startswith(("+", "00", "1-", "1 "))
    for start in (1, 2, 3) if has_country else (0,):
        if len(number := digits.lstrip("0")[start:]) >= PHONE_DIGITS - 1:
            yield "phone", number


def _phone_spellings(text: str) -> Iterator[Value]:
    """A run of digits may begin with a postal code, or go on into a second number, so take any of its groups."""
    groups = list(regex.finditer(r"\+?\d+", text))
    for position, first in enumerate(groups):
        for last in groups[position : position + 8]:
            yield from _national_numbers(text[first.start() : last.end()])


# Prices

_CURRENCIES = {
    "EUR": r"€|eur\b|euros?\b|欧元",
    "USD": r"(?:US)?\$|usd\b|dollars?\b|dólar(?:es)?\b|美元",
    "GBP": r"£|gbp\b|pounds?\b",
    "CHF": r"chf\b|franken\b|francs?\b",
    "CNY": r"[¥￥元]|cny\b|rmb\b|yuan\b|yen\b",
    "cent": r"cents?\b|ct\b|centimes?\b|pence\b",
    "other": r"[₹₩₽₺]|zł|kr\b|kč|(?:pln|sek|nok|dkk|czk|cad|aud)\b",
}
_AMOUNT = r"(?:\d{1,3}(?:[.,'’\u00a0\u202f ]\d{3}){1,4}|\d{1,12})(?:[.,]\d{1,2})?(?!\d)"
_UNTIL = r"\p{Zs}?(?:\p{Pd}|to|until|till|bis|and|und|à|a|et|y|至|到)\p{Zs}?"
# In a cell, as a JSON value, or after a word for a price: wherever no other word says what it counts.
_BARE_AMOUNT = regex.compile(
    rf"(?:(?<=(?:^|[|=;,\t\[\"]|\D:) {{0,40}}|(?i:price|preis|prix|precio|cost|kostet|fee|gebühr)\D{{0,15}}))(?>{_AMOUNT})"
    r"(?! ?[\p{L}%]|:\d)",
    regex.MULTILINE,
)


@functools.cache
def _price_pattern() -> regex.Pattern[str]:
    unit, amount = "|".join(_CURRENCIES.values()), rf"(?:{_AMOUNT}|\b(?:{'|'.join(_words('numbers'))})\b)"
    sign = r"[€£¥￥₹₩₽₺]|(?:US)?\$|\b(?:eur|usd|gbp|chf|cad|aud)"
    return regex.compile(
        rf"(?<![\d.,:])(?:(?P<amount>{_AMOUNT})\p{{Zs}}?(?:\p{{Pd}}|to|bis)\p{{Zs}}?)?(?P<amount>{amount})(?:[.,]\p{{Pd}}{{1,2}})?"
        rf"[\p{{Zs}}\n-]?(?P<unit>{unit})(?<![€£$](?=\d))"
        rf"|(?P<unit>{sign})\p{{Zs}}?(?P<amount>{_AMOUNT})(?:\p{{Pd}}(?P<amount>{_AMOUNT}))?",
        regex.IGNORECASE,
    )


def _price(match: regex.Match[str]) -> Iterator[Fact]:
    unit = match["unit"]
    currency = next((code for code, spelt in _CURRENCIES.items() if regex.fullmatch(spelt, unit, regex.I)), "other")
    for spelt in match.captures("amount"):
        readings: set[Value] = set()
        for amount in _amounts(spelt):
            readings |= {(currency, amount), ("amount", amount)}
            if currency == "cent":
                readings |= {(code, amount / 100) for code in (*_CURRENCIES, "amount")}
        if readings:
            yield Fact(match[0], frozenset(readings))


def _amounts(text: str) -> set[Decimal]:
    """Read 1.234,50 and 1,234.50 alike: a mark before one or two last digits is the decimal one."""
    if (number := _words("numbers").get(text.lower())) is not None:
        return {Decimal(number)}
    parts = regex.fullmatch(r"(.*?)(?:[.,](\d{1,2}))?", text, regex.DOTALL)
    whole = regex.sub(r"\D", "", parts[1])
    return {Decimal(f"{whole}.{parts[2] or 0}")} if whole else set()


# Times

_HOUR, _MINUTES = r"(?:2[0-4]|[01]?\d)", r"[0-5]\d"
_CLOCK = rf"(?P<clock>{_HOUR}(?:[:.]{_MINUTES}|h{_MINUTES})?(?:\p{{Zs}}?[ap]\.?m\b)?)"
_BARE_HOURS = regex.compile(
    rf"(?<![\d.,:-]){_CLOCK}{_UNTIL}{_CLOCK}(?![\d-])|(?<=\b(?:at|um|ab|bis|from|until|till) ){_CLOCK}(?!\d)", regex.I
)


@functools.cache
def _time_pattern() -> regex.Pattern[str]:
    # Alone, "12.50" may be a price and "24 h" a duration.
    unit = r"\p{Zs}?(?:uhr\b|o['’]clock\b|[点點])|(?<![^\d]24|\b24)h\b"
    sure = rf"(?:{unit}|(?<=[ap]\.?m|[:h]{_MINUTES})(?::{_MINUTES})?(?!\d))"
    return regex.compile(rf"(?<![\d.,:])(?:{_CLOCK}(?:{unit})?{_UNTIL})?{_CLOCK}{sure}", regex.IGNORECASE)


def _time(match: regex.Match[str], has_late_hours: bool = False) -> Iterator[Fact]:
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
