"""What people do with a theme's knowledge: search it as the bot does, and correct it."""

from deskbell.aside import aside
from deskbell.errors import Refused
from deskbell.knowledge.corrections import with_corrections
from deskbell.knowledge.index import LONGEST_QUERY, NotIndexed
from deskbell.records.knowledge import Hit
from deskbell.records.theme import Theme
from deskbell.site import Site

LONGEST_ANSWER = 4000
MOST_CORRECTIONS = 1000


def search(site: Site, theme: Theme, query: str) -> list[Hit]:
    """Best first, weak matches included. Builds nothing: without an index there are only the corrections."""
    index, corrections = site.library(theme).index, site.store.knowledge.corrections(theme.name)
    try:
        pages = aside(lambda: index.search(query))
    except NotIndexed:
        pages = []
    return aside(lambda: with_corrections(pages, corrections, [query], theme.language))


def save_correction(site: Site, theme: str, question: str, answer: str, correction_id: str | None = None) -> str:
    """Add one, or change the one with this id. It holds from the next search on, and its question is no longer open."""
    question, answer = " ".join(question.split()), "\n".join(answer.strip().splitlines())
    if not any(map(str.isalnum, question)) or not answer:
        raise Refused("correction_empty", "A correction needs both a question and an answer.")
    if len(question) > LONGEST_QUERY or len(answer) > LONGEST_ANSWER:
        problem = f"Keep the question to {LONGEST_QUERY} characters, and the answer to {LONGEST_ANSWER}."
        raise Refused("correction_too_long", problem)
    knowledge = site.store.knowledge
    with site.store.transaction():
        correction_id = knowledge.save_correction(theme, question, answer, correction_id)
        if len(knowledge.corrections(theme)) > MOST_CORRECTIONS:
            problem = f"A bot can have {MOST_CORRECTIONS} corrections. Move some into its pages, and delete them here."
            raise Refused("too_many_corrections", problem)
        knowledge.dismiss(theme, question)
    return correction_id
