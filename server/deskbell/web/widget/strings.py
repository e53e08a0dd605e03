"""The widget's words, in a theme's language and with its overrides."""

from deskbell import languages
from deskbell.records.theme import Theme

RIGHT_TO_LEFT = ("ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi")


def strings_for(theme: Theme) -> dict[str, str]:
    english, own = (languages.texts(language, "widget") for language in ("en", theme.visitor_language))
    return {**english, **own, **theme.widget.get("strings", {})}


def direction_of(theme: Theme) -> str:
    return "rtl" if languages.code_of(theme.visitor_language) in RIGHT_TO_LEFT else "ltr"
