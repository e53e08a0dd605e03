"""A theme's colour, position, logo and stylesheet."""

import re
from pathlib import Path
from urllib.parse import quote

from deskbell.records import Json
from deskbell.records.theme import Theme
from deskbell.themes.files import theme_file

DEFAULT_COLOR = "#0b6b62"
IMAGE_TYPES = {
    ".avif": "image/avif",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


def look_of(theme: Theme) -> Json:
    """Describe a theme's look for the widget. Addresses are relative to the server's root."""
    color = theme.widget.get("color", "")
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", color):
        color = DEFAULT_COLOR
    folder = f"widget/themes/{quote(theme.name, safe='')}"
    return {
        "color": color,
        "ink": _legible_on(color),
        "position": "left" if theme.widget.get("position") == "left" else "right",
        "logo": f"{folder}/logo" if logo_file(theme) else None,
        "stylesheet": f"{folder}/widget.css" if theme_file(theme, "widget.css") else None,
        "privacy_url": theme.widget.get("privacy_url"),
    }


def logo_file(theme: Theme) -> Path | None:
    name = theme.widget.get("logo", "")
    return theme_file(theme, name) if Path(name).suffix.lower() in IMAGE_TYPES else None


def _legible_on(color: str) -> str:
    """Choose white text if it reaches WCAG's contrast of 4.5:1 on this colour. Otherwise black does."""
    red, green, blue = (_linear(channel / 255) for channel in bytes.fromhex(color[1:]))
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return "#fff" if 1.05 / (luminance + 0.05) >= 4.5 else "#000"


def _linear(channel: float) -> float:
    return channel / 12.92 if channel <= 0.04045 else float(((channel + 0.055) / 1.055) ** 2.4)
