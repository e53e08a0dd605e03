"""Takes an erased visitor's words out of the corrections that were made from their questions."""

import re
from collections.abc import Sequence
from itertools import pairwise

from deskbell.records.knowledge import Correction
from deskbell.site import Site

WORD = re.compile(r"\w(?:[\w.@+-]*\w)?")
IDENTIFYING = re.compile(r".*@.*|(\D*\d){5}.*")  # a mail address, or a long number


def remove_from(site: Site, corrections: Sequence[Correction]) -> None:
    """A correction that loses its question is not used until an editor has worded a new one."""
    for correction in corrections:
        messages = site.store.conversations.messages(correction.conversation_id or "")
        said = " ".join(message.text for message in messages if message.role == "visitor")
        details = _details(said or correction.question)  # the conversation may have expired
        is_quoted = not said or _quotes(correction.question, said) or any(it in correction.question for it in details)
        answer = correction.answer
        for detail in details:
            answer = answer.replace(detail, "…")
        site.store.knowledge.detach_correction(correction.id, "" if is_quoted else correction.question, answer)


def _quotes(question: str, said: str) -> bool:
    own, theirs = (WORD.findall(text.casefold()) for text in (question, said))
    runs = set(zip(theirs, theirs[1:], theirs[2:], theirs[3:], strict=False))
    has_run = any(run in runs for run in zip(own, own[1:], own[2:], own[3:], strict=False))
    return has_run or sum(word in theirs for word in own) > len(own) * 0.6


def _details(said: str) -> list[str]:
    words = WORD.findall(said)
    names = [f"{first} {last}" for first, last in pairwise(words) if first.istitle() and last.istitle()]
    return [*filter(IDENTIFYING.fullmatch, words), *names]
