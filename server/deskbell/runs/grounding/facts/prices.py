"""Amounts of money."""

import functools
from collections.abc import Iterator
from decimal import Decimal

import regex

from deskbell.runs.grounding.facts.values import Fact, Value, spelt_out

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
_PRICE_WORD = "price|preis|prix|precio|cost|kostet|fee|gebühr"
# In a cell, as a JSON value, or after a word for a price: wherever no other word says what it counts.
_BARE_AMOUNT = regex.compile(
    rf"(?:(?<=(?:^|[|=;,\t\[\"]|\D:) {{0,40}}|(?i:{_PRICE_WORD})\D{{0,15}}))(?>{_AMOUNT})"
    r"(?! ?[\p{L}%]|:\d)",
    regex.MULTILINE,
)


@functools.cache
def pattern() -> regex.Pattern[str]:
    unit, amount = "|".join(_CURRENCIES.values()), rf"(?:{_AMOUNT}|\b(?:{'|'.join(spelt_out('numbers'))})\b)"
    sign = r"[€£¥￥₹₩₽₺]|(?:US)?\$|\b(?:eur|usd|gbp|chf|cad|aud)"
    return regex.compile(
        rf"(?<![\d.,:])(?:(?P<amount>{_AMOUNT})\p{{Zs}}?(?:\p{{Pd}}|to|bis)\p{{Zs}}?)?(?P<amount>{amount})(?:[.,]\p{{Pd}}{{1,2}})?"
        rf"[\p{{Zs}}\n-]?(?P<unit>{unit})(?<![€£$](?=\d))"
        rf"|(?P<unit>{sign})\p{{Zs}}?(?P<amount>{_AMOUNT})(?:\p{{Pd}}(?P<amount>{_AMOUNT}))?",
        regex.IGNORECASE,
    )


def read(match: regex.Match[str]) -> Iterator[Fact]:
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
    if (number := spelt_out("numbers").get(text.lower())) is not None:
        return {Decimal(number)}
    parts = regex.fullmatch(r"(.*?)(?:[.,](\d{1,2}))?", text, regex.DOTALL)
    whole = regex.sub(r"\D", "", parts[1])
    return {Decimal(f"{whole}.{parts[2] or 0}")} if whole else set()


def given_in(text: str) -> Iterator[Value]:
    """A price in another currency bears nothing out, but a bare number does."""
    for match in pattern().finditer(text):
        yield from (reading for fact in read(match) for reading in fact.readings if reading[0] != "amount")
    for spelt in set(_BARE_AMOUNT.findall(text)):
        yield from (("amount", amount) for amount in _amounts(spelt))
