"""How templates write times, numbers and money."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from flask import Flask

from deskbell import languages
from deskbell.web.admin import language


def register(app: Flask) -> None:
    app.jinja_env.filters.update(moment=moment, number=number, dollars=dollars, duration=duration)


def moment(seconds: float, timezone: str = "UTC") -> str:
    local = datetime.fromtimestamp(seconds, ZoneInfo(timezone))
    return f"{day(local)} {local:%H:%M %Z}"


def day(when: date) -> str:
    return when.strftime(languages.texts(language.current(), "formats")["date"])


def has_decimal_comma() -> bool:
    return bool(languages.texts(language.current(), "formats")["decimal_comma"])


def number(value: float, decimals: int = 0) -> str:
    written = f"{value:,.{decimals}f}"
    return written.translate(str.maketrans(",.", ".,")) if has_decimal_comma() else written


def dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return f"<\N{NO-BREAK SPACE}${number(0.0001, 4)}"
    return f"${number(max(amount, 0), 4 if 0 < amount < 0.1 else 2)}"


def duration(seconds: float) -> str:
    return f"{number(seconds * 1000)} ms" if seconds < 1 else f"{number(seconds, 1)} s"
