"""Finds the facts in an answer that stand in nothing the model was given."""

import json
from collections.abc import Iterator, Sequence

from deskbell.blocking import run_blocking
from deskbell.errors import Refused
from deskbell.records.conversation import Message
from deskbell.records.run import Run
from deskbell.records.theme import Theme
from deskbell.runs.grounding import facts
from deskbell.site import Site

MOST_FACTS = 50
SHORT_ANSWER = 2000


def may_have_facts(answer: str) -> bool:
    """Tell cheaply whether an answer needs checking.

    This runs in the transaction that ends every run, so a long answer is assumed to have facts and is not read.
    """
    return len(answer) > SHORT_ANSWER or bool(facts.facts_in(answer))


def invented_facts(site: Site, run: Run) -> list[str]:
    """List the facts in an ended run's answer that the model was not given, as the answer spells them.

    The list is empty if the model had input that deskbell cannot read, such as an image.
    """
    conversation = site.store.conversations.get(run.conversation_id)
    if conversation is None or not run_blocking(lambda: facts.facts_in(run.text)):
        return []
    try:
        theme = site.published_theme(conversation.theme, run.options.overrides, run.options.edits)
        theme = theme.in_language(conversation.language)
    except Refused:
        return []
    history = site.store.conversations.messages(conversation.id, file_data=True)
    ends = [position for position, message in enumerate(history, 1) if message.run_id == run.id]
    history = history[: max(ends, default=0)]
    if theme.api == "assistants" or theme.params.get("tools") or any(message.binary_file for message in history):
        return []
    return run_blocking(lambda: facts.unsupported(run.text, _given(theme, history)))[:MOST_FACTS]


def mark(site: Site, run_id: str) -> None:
    if (run := site.store.runs.get(run_id)) and (found := invented_facts(site, run)):
        site.store.grounding.add_invented(run.conversation_id, run.id, found)


def _given(theme: Theme, history: Sequence[Message]) -> Iterator[str]:
    """Yield the texts that the model was given, the likeliest source of a fact first.

    The model's own earlier words are left out, since repeating a fact does not make it true.
    """
    for message in reversed(history):
        yield from (call.output for call in message.calls)
        if message.role != "bot":
            yield message.full_text
    yield theme.instructions
    yield from (example.get("answer", "") for example in theme.examples)
    yield from (json.dumps([tool.description, tool.parameters], ensure_ascii=False) for tool in theme.tools.values())
