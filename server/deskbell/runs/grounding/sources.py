"""Settles an ending run's sources, and whether its question goes on the editors' list of unanswered ones."""

import json
from collections.abc import Sequence
from contextlib import suppress

from deskbell.blocking import run_blocking
from deskbell.knowledge.index import LONGEST_QUERY, Index
from deskbell.knowledge.meaning.embedder import NoEmbedding, embed
from deskbell.records import Json
from deskbell.records.conversation import Call, Message
from deskbell.records.functions import ToolResult
from deskbell.records.knowledge import SEARCH_TOOL, Hit
from deskbell.records.run import Run
from deskbell.records.theme import Theme
from deskbell.runs.grounding import usage
from deskbell.runs.grounding.statements import statements
from deskbell.runs.retrieval.searching import vectors_of
from deskbell.site import Site
from deskbell.tools.user_code import as_output


def has_searched(theme: Theme, run: Run, history: Sequence[Message]) -> bool:
    tool = theme.tools.get(SEARCH_TOOL)
    calls = (call for message in history if message.run_id == run.id for call in message.calls)
    return bool(tool and tool.is_built_in and any(call.name == SEARCH_TOOL for call in calls))


def find_used(site: Site, theme: Theme, run: Run, history: Sequence[Message]) -> list[Hit] | None:
    """Work out which of the found passages the answer used, or return None if the run did not search.

    This may wait for the embedding model, so do not call it inside a transaction.
    """
    if not has_searched(theme, run, history):
        return None
    found = site.store.grounding.passages(run.id)
    if not found or run.options.call_only:
        return found
    steps = [message for message in history if message.run_id == run.id and message.role == "bot"]
    answer = "\n".join(step.text for step in steps[1:])  # the first was written before anything was found
    question = question_of(history, run.id)
    claims = run_blocking(lambda: statements(answer, question, [theme.title]))
    cosines: usage.Cosines = {}
    if claims:
        with suppress(NoEmbedding):
            cosines = _cosines(site, site.library(theme).index, [claim.in_full for claim in claims], found)
    return run_blocking(lambda: usage.used_passages(claims, found, question, theme.language, cosines))


def settle(site: Site, run: Run, used: Sequence[Hit] | None) -> list[Json]:
    """Store the outcome in the transaction that ends the run, and return all the answer's sources.

    `used` is None if the run did not search, or ends without an answer.
    """
    store = site.store
    calls = store.calls.in_run(run.conversation_id, run.id)
    sources = shown_sources(calls)
    if not (searches := [call for call in calls if call.name == SEARCH_TOOL]):
        return sources
    store.grounding.keep_only(run.id, [hit.digest for hit in used or ()])
    pages = {hit.source: {"title": hit.title, "url": hit.url} for hit in used or () if not hit.is_correction}
    if shown := as_output(ToolResult("", sources=list(pages.values())))["shown"].get("sources", []):
        store.grounding.show_sources(searches[-1].id, shown)
    if used is not None and is_unanswered(calls, used):
        question = question_of(store.conversations.messages(run.conversation_id), run.id)
        store.knowledge.add_unanswered(run.conversation_id, run.id, question, _query(searches[-1]))
    return [*sources, *shown]


def shown_sources(calls: Sequence[Call]) -> list[Json]:
    return [source for call in calls for source in call.shown.get("sources", ())]


def is_unanswered(calls: Sequence[Call], used: Sequence[Hit]) -> bool:
    """Tell whether the model searched, and then used neither what it found nor another tool."""
    is_searched = any(call.name == SEARCH_TOOL and call.state == "done" for call in calls)
    return is_searched and not used and all(call.name == SEARCH_TOOL or call.state == "failed" for call in calls)


def question_of(history: Sequence[Message], run_id: str) -> str:
    text = next((message.text for message in history if message.run_id == run_id and message.role == "visitor"), "")
    return " ".join(text.split())[:LONGEST_QUERY]


def _query(search: Call) -> str:
    """Return what the model searched for, without which editors cannot understand a follow-up question."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(search.arguments)["query"])[:LONGEST_QUERY]
    return ""


def _cosines(site: Site, index: Index, claims: Sequence[str], found: Sequence[Hit]) -> usage.Cosines:
    model, vectors, digests = site.embedder.running(), vectors_of(index), [hit.digest for hit in found]
    known = run_blocking(lambda: vectors.get("passages", model.model, digests))
    known |= run_blocking(lambda: vectors.get("corrections", model.model, digests))
    texts = {hit.digest: f"{hit.place}\n{hit.text}" for hit in found if hit.digest not in known}
    texts[usage.NOT_KNOWING] = usage.NOT_KNOWING
    embedded = embed(model, [*claims, *texts.values()])
    known |= zip(texts, embedded[len(claims) :], strict=True)

    def compare() -> usage.Cosines:
        from deskbell.knowledge.meaning.similarity import Matrix  # numpy is slow to import

        matrix = Matrix(list(known.values()))
        return {
            (claim, key): float(cosine)
            for claim, vector in zip(claims, embedded, strict=False)
            for key, cosine in zip(known, matrix.cosines(vector), strict=True)
        }

    return run_blocking(compare)
