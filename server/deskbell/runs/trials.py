"""A saved case's trial: its questions, put to the bot one after the other as rehearsals."""

from collections import Counter

from deskbell.records import Json
from deskbell.records.case import Script
from deskbell.records.conversation import Message, new_id
from deskbell.records.run import Chore, RunOptions
from deskbell.runs.job import Engine
from deskbell.runs.rehearsal import outputs_left
from deskbell.site import Site


def ask(site: Site, trial_id: str, script: Script, number: int, edits: Json | None, queue: str) -> None:
    """Inside a transaction that holds the trial's conversation."""
    store = site.store
    used = Counter(call.name for _, call in store.calls.in_conversation(trial_id))
    outputs = {tool: outputs_left(given, used[tool]) for tool, given in script.tool_outputs.items()}
    options = RunOptions(edits=edits, attended=False, really_run=[], fixed_outputs=outputs)
    run = store.runs.create(new_id("run"), trial_id, queue, options, str(number), None)
    store.conversations.add_message(trial_id, Message("visitor", script.questions[number], run.id))
    if number + 1 < len(script.questions):
        store.chores.add("continue_trial", {"next": number + 1}, run.id, is_due=False)
    site.queues.send(queue, run.id)


def continue_trial(engine: Engine, chore: Chore) -> None:
    """Due when a question's run has ended."""
    store, number = engine.site.store, chore.details["next"]
    with store.transaction():
        run = store.runs.get(chore.run_id)
        if run is None or run.status != "completed" or not store.conversations.touch(run.conversation_id):
            return
        case = store.cases.of_trial(run.conversation_id)
        if case and not store.runs.by_client(run.conversation_id, str(number)):
            ask(engine.site, run.conversation_id, case.script, number, run.options.edits, run.queue)


def is_under_way(site: Site, trial_id: str, script: Script) -> bool:
    runs = site.store.runs.in_conversation(trial_id)
    if any(run.ended_at is None for run in runs):
        return True
    return len(runs) < len(script.questions) and all(run.status == "completed" for run in runs)
