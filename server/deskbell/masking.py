"""Keeps the values of secret settings out of errors that are stored, shown or logged."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 6  # anything shorter is a placeholder such as "none"
_names: dict[str, str] = {}  # by value, for all the sites that this process has opened


def hide(secrets: Mapping[str, str]) -> None:
    """Have these settings' values masked from now on, also as a URL, JSON or a `repr` would spell them."""
    for name, value in secrets.items():
        passwords = re.findall(r"://[^/@:]*:([^/@]+)@", value)
        for secret in (value, *passwords):
            spellings = (
                secret,
                repr(secret)[1:-1],
                repr(secret.encode(errors="replace"))[2:-1],
                json.dumps(secret)[1:-1],
                *(spell(secret, errors="replace") for spell in (quote, quote_plus)),
            )
            _names.update({spelling: name for spelling in spellings if len(secret) >= SHORTEST_SECRET})


def masked(text: str) -> str:
    for value in sorted((value for value in list(_names) if value in text), key=len, reverse=True):
        text = text.replace(value, f"[{_names[value]}]")
    return text
