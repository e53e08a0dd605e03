"""Opening a conversation, and writing to it."""

import secrets
from dataclasses import replace

from deskbell.errors import Refused
from deskbell.records import Json
from deskbell.records.conversation import Conversation, Message, Source, new_id
from deskbell.records.run import Run, RunOptions
from deskbell.runs import transitions
from deskbell.service.chat import limits
from deskbell.site import Site


def open_conversation(site: Site, theme: str, source: Source, visitor: Json | None = None) -> tuple[Conversation, str]:
    """The conversation and the token that proves whose it is."""
    conversation, token = Conversation(new_id("conv"), theme, source, visitor), secrets.token_urlsafe(32)
    site.store.conversations.create(conversation, token)
    return conversation, token


def start_run(
    site: Site,
    conversation: Conversation,
    message: Message,
    options: RunOptions | None = None,
    queue: str | None = None,
    client_id: str | None = None,
    payer: str | None = None,
    language: str | None = None,
) -> Run:
    """Store the message with its run, then queue the run. A repeated `client_id` gives the earlier run.

    `payer` stands for a visitor's address, and brings the visitors' limits with it. While an editor holds the
    conversation, the run ends at once, without a word.
    """
    store, options = site.store, options or RunOptions()
    theme = site.published_theme(conversation.theme, options.overrides)
    queue = queue or site.queue_of(theme)
    with store.transaction():
        if not store.conversations.touch(conversation.id):
            raise Refused("not_found", "There is no such conversation.")
        if client_id and (earlier := store.runs.by_client(conversation.id, client_id)):
            return earlier
        if store.runs.active(conversation.id):
            raise Refused("run_active", "The last message is still being answered. Wait for it, or stop it.")
        handover = store.handovers.state(conversation.id)
        if handover == "held":
            theme = replace(theme, is_offline=False)  # a person answers, whatever the bot's switch says
        if payer:
            limits.admit_message(site, theme, conversation, message, payer)
        run = store.runs.create(message.run_id or new_id("run"), conversation.id, queue, options, client_id, payer)
        store.conversations.add_message(conversation.id, message.in_run(run.id))
        if language and (known := theme.find_language(language)) and theme.translations:
            store.conversations.set_language(conversation.id, known)
        if handover:  # also a closed one: the widget may not know of it, nor of its replies
            store.events.add(run.id, "handover", {"state": handover})
        if handover == "held":
            transitions.finish(site, run, "completed")
        else:
            site.queues.send(queue, run.id)
    return run
