"""Takes an erased visitor's words out of the corrections that were made from their questions."""

import re
from collections.abc import Sequence

import regex

from deskbell.records.knowledge import Correction
from deskbell.site import Site

WORD = re.compile(r"\w+")
CAPITALISED = r"\p{Lu}[\p{L}'’-]+"
MAIL_ADDRESS = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
LONG_NUMBER = r"(?:\b[A-Z]{2})?\d(?:[ /.-]?\d){4,}"
FULL_NAME = rf"\b{CAPITALISED} (?:(?:van|von|de|der|den|di|da|la|le|bin|al) ){{0,2}}{CAPITALISED}"


def remove_from(site: Site, corrections: Sequence[Correction]) -> None:
    """Detach corrections from their visitor, and take out the visitor's personal details.

    A correction that quotes the visitor or has such details loses its question, and is not used until an editor gives
    it a new one.
    """
    for correction in corrections:
        messages = site.store.conversations.messages(correction.conversation_id or "")
        said = "\n".join(it.text for it in messages if it.role == "visitor" and it.created_at <= correction.updated_at)
        own_text = f"{correction.question}\n{correction.answer}"
        details = _details(said if messages else own_text)  # the conversation may have expired
        is_personal = not messages or details.search(own_text) or _quotes(correction.question, said)
        question = "" if is_personal else correction.question
        site.store.knowledge.detach_correction(correction.id, question, details.sub("…", correction.answer))


def _quotes(question: str, said: str) -> bool:
    """Tell whether a question has four words in a row from the visitor's text, or mostly words from it."""
    own, theirs = (WORD.findall(text.casefold()) for text in (question, said))
    runs = set(zip(theirs, theirs[1:], theirs[2:], theirs[3:], strict=False))
    has_run = any(run in runs for run in zip(own, own[1:], own[2:], own[3:], strict=False))
    return has_run or sum(word in theirs for word in own) > len(own) * 0.6


def _details(said: str) -> re.Pattern[str]:
    """Make a pattern for the addresses, numbers and names in a text, in any case and however numbers are grouped."""
    words = [*re.findall(MAIL_ADDRESS, said), *regex.findall(FULL_NAME, said, overlapped=True)]
    numbers = (re.findall(r"\w", number) for number in re.findall(LONG_NUMBER, said))
    patterns = {*map(re.escape, words), *map("[ /.-]?".join, numbers)}
    return re.compile("|".join(sorted(patterns, key=len, reverse=True)) or "(?!)", re.IGNORECASE)
