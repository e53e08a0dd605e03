"""The widget's words, in a theme's language and with its overrides."""

import json
from functools import cache
from pathlib import Path

from deskbell.records.theme import Theme

FOLDER = Path(__file__).parent / "strings"
TRANSLATED = ("en", "de", "fr", "es", "zh")
RIGHT_TO_LEFT = ("ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi")


def strings_for(theme: Theme) -> dict[str, str]:
    return {**_built_in(translation_for(theme)), **theme.widget.get("strings", {})}


def translation_for(theme: Theme) -> str:
    return _primary(theme) if _primary(theme) in TRANSLATED else "en"


def direction_of(theme: Theme) -> str:
    return "rtl" if _primary(theme) in RIGHT_TO_LEFT else "ltr"


def _primary(theme: Theme) -> str:
    return theme.language.lower().replace("_", "-").partition("-")[0]


@cache
def _built_in(language: str) -> dict[str, str]:
    strings: dict[str, str] = json.loads((FOLDER / f"{language}.json").read_bytes())
    return strings
