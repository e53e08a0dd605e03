"""A saved test's trial: its questions, put to the bot one after the other as rehearsals."""

from collections import Counter

from deskbell.records import Json
from deskbell.records.conversation import Conversation, Message
from deskbell.records.run import Chore, RunOptions
from deskbell.records.saved_test import Script
from deskbell.runs.calls.rehearsal import outputs_left
from deskbell.runs.job import Engine
from deskbell.service.chat.conversations import start_run
from deskbell.site import Site


def ask(site: Site, trial: Conversation, script: Script, number: int, edits: Json | None, queue: str) -> None:
    """Inside a transaction that holds the trial's conversation."""
    store = site.store
    used = Counter(call.name for _, call in store.calls.in_conversation(trial.id))
    outputs = {tool: outputs_left(given, used[tool]) for tool, given in script.tool_outputs.items()}
    options = RunOptions(edits=edits, attended=False, really_run=[], fixed_outputs=outputs)
    run = start_run(site, trial, Message("visitor", script.questions[number]), options, queue, str(number))
    if number + 1 < len(script.questions):
        store.chores.add("continue_trial", {"next": number + 1}, run.id, is_due=False)


def continue_trial(engine: Engine, chore: Chore) -> None:
    """Due when a question's run has ended."""
    store, number = engine.site.store, chore.details["next"]
    with store.transaction():
        run = store.runs.get(chore.run_id)
        if run is None or run.status != "completed" or not store.conversations.touch(run.conversation_id):
            return
        test, trial = store.saved_tests.of_trial(run.conversation_id), store.conversations.get(run.conversation_id)
        if test and trial and not store.runs.by_client(trial.id, str(number)):
            ask(engine.site, trial, test.script, number, run.options.edits, run.queue)


def is_under_way(site: Site, trial_id: str, script: Script) -> bool:
    runs = site.store.runs.in_conversation(trial_id)
    if any(run.ended_at is None for run in runs):
        return True
    return len(runs) < len(script.questions) and all(run.status == "completed" for run in runs)
