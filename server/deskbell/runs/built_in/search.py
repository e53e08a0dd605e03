"""The tool with which the model looks things up in the site's own pages."""

from collections.abc import Sequence

from deskbell.aside import aside
from deskbell.errors import ToolError
from deskbell.knowledge.corrections import with_corrections
from deskbell.knowledge.index import LONGEST_QUERY, NotIndexed
from deskbell.knowledge.library import has_sources
from deskbell.records import Json
from deskbell.records.functions import ToolResult
from deskbell.records.knowledge import Hit
from deskbell.records.theme import Theme, Tool
from deskbell.runs.job import Job
from deskbell.site import Site

NAME = "search_site"
LABEL = "Site search"
ABOUT = "Looks for answers in this website's pages, documents and corrections."
DESCRIPTION = "Searches this website's own pages and documents. Use it for any question that they might answer."
MOST_PASSAGES = 4
MOST_FOR_LOCAL_MODEL = 2
WAIT_SECONDS = 25
NO_MATCH = (
    "No good match: the site's pages do not seem to cover this. Unless other words find it, say that you do not "
    "know. Do not guess."
)
NOT_READY = "The site's pages are still being read, so they cannot be searched yet. Ask the user to try again shortly."


def declare(site: Site, theme: Theme) -> Tool | None:
    if not theme.name or not (has_sources(theme) or site.store.knowledge.has_corrections(theme.name)):
        return None
    query = {
        "type": "string",
        "description": f"A few key words, in the site's language ({theme.language}).",
        "maxLength": LONGEST_QUERY,
    }
    parameters = {
        "type": "object",
        "properties": {"query": query},
        "required": ["query"],
        "additionalProperties": False,
    }
    return Tool(NAME, DESCRIPTION, parameters, label=LABEL, label_description=ABOUT, idempotent=True, read_only=True)


def run(job: Job, arguments: Json) -> ToolResult:
    site, theme, query, question = job.site, job.theme, arguments["query"], _question(job)
    pages = _pages(job, query)
    corrections = site.store.knowledge.corrections(theme.name)
    # The visitor's own words count too, so that a correction holds however the model rewords them.
    hits = aside(lambda: with_corrections(pages or [], corrections, [query, question], theme.language))
    most = MOST_FOR_LOCAL_MODEL if site.uses_local_model(theme) else MOST_PASSAGES
    if good := [hit for hit in hits if hit.is_good][:most]:
        return ToolResult("\n\n".join(map(_quote, good)), sources=_sources(good))
    if pages is None:
        raise ToolError(NOT_READY)
    if job.conversation.source == "visitor":
        site.store.knowledge.add_unanswered(job.conversation.id, job.run.id, question or query)
    return ToolResult(NO_MATCH)


def _pages(job: Job, query: str) -> list[Hit] | None:
    """None if there is no index to search yet."""
    if not has_sources(job.theme):
        return []
    library = job.site.library(job.theme)
    for _ in range(2):  # the first search may be the one that finds the index damaged
        job.engine.indexers.wait_for(job.theme, WAIT_SECONDS)
        if not aside(library.can_answer):
            break
        try:
            return aside(lambda: library.index.search(query))
        except NotIndexed:
            continue
    return None


def _question(job: Job) -> str:
    messages = job.site.store.conversations.messages(job.conversation.id)
    text = next((message.text for message in reversed(messages) if message.role == "visitor"), "")
    return " ".join(text.split())[:LONGEST_QUERY]


def _quote(hit: Hit) -> str:
    if hit.is_correction:
        return f'The staff\'s answer to "{hit.title}" (it overrides the pages):\n{hit.text}'
    return f'From "{hit.place}"{f" ({hit.url})" if hit.url else ""}:\n{hit.text}'


def _sources(hits: Sequence[Hit]) -> list[Json]:
    """A page that a correction has overruled would contradict the answer."""
    pages = [] if hits[0].is_correction else [hit for hit in hits if not hit.is_correction]
    return list({hit.source: {"title": hit.title, "url": hit.url} for hit in pages}.values())
