"""Calls that the conversation has seen before, and that must not take effect twice unnoticed."""

import itertools
import json
from collections.abc import Sequence

from deskbell.records.conversation import Call, Message
from deskbell.records.theme import Tool
from deskbell.runs.job import Job


def needs_warning(call: Call, tool: Tool, history: Sequence[Message]) -> bool:
    """Whether the visitor must hear that an earlier call may have gone through."""
    every = (other for message in history for other in message.calls)
    earlier = [
        other for other in itertools.takewhile(lambda other: other.id != call.id, every) if other.name == call.name
    ]
    is_in_doubt = any(other.state == "unknown" for other in earlier)
    # An open one is of the same step: the model has asked twice at once.
    has_twin = any((other.state == "done" or other.is_open) and _is_same(other, call) for other in earlier)
    step = next((message.calls for message in history if call in message.calls), ())
    is_asked_twice = not tool.idempotent and any(other in step and _is_same(other, call) for other in earlier)
    return not tool.read_only and (is_in_doubt or is_asked_twice or (tool.confirm and has_twin))


def done_in_failed_try(job: Job, call: Call, tool: Tool, history: Sequence[Message]) -> Call | None:
    """Asking again after a failure repeats the answer, and not what was done for it."""
    done = (earlier for message in history for earlier in message.calls if earlier.state == "done")
    twins = [earlier for earlier in done if _is_same(earlier, call)]
    if tool.read_only or not twins:
        return None
    questions = {message.run_id: message.text for message in history if message.role == "visitor"}
    earlier_runs = job.site.store.runs.in_conversation(job.conversation.id)[-2::-1]
    tries = itertools.takewhile(
        lambda run: run.status == "failed" and questions.get(run.id) == questions.get(job.run.id), earlier_runs
    )
    try_ids = {run.id for run in tries}
    return next((twin for twin in twins if twin.run_id in try_ids), None)


def _is_same(one: Call, other: Call) -> bool:
    return one.name == other.name and _arguments(one) == _arguments(other)


def _arguments(call: Call) -> object:
    try:
        return json.loads(call.arguments.strip() or "{}") or {}
    except (ValueError, RecursionError):  # it has yet to fail validation
        return call.arguments
