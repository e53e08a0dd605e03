"""Calls that the conversation has seen before, and that must not take effect twice unnoticed."""

import itertools
import json
from collections.abc import Sequence

from deskbell.records.conversation import Call, Message
from deskbell.records.theme import Tool
from deskbell.runs.job import Job


def needs_warning(call: Call, tool: Tool, history: Sequence[Message]) -> bool:
    """Whether the visitor must hear that an earlier call may have gone through."""
    return not tool.read_only and any(
        (earlier.state == "unknown" and earlier.name == call.name) or (tool.confirm and _is_done_as(earlier, call))
        for message in history
        for earlier in message.calls
    )


def done_in_failed_try(job: Job, call: Call, tool: Tool, history: Sequence[Message]) -> Call | None:
    """Asking again after a failure repeats the answer, and not what was done for it."""
    twins = [earlier for message in history for earlier in message.calls if _is_done_as(earlier, call)]
    if tool.read_only or not twins:
        return None
    questions = {message.run_id: message.text for message in history if message.role == "visitor"}
    earlier_runs = job.site.store.runs.in_conversation(job.conversation.id)[-2::-1]
    tries = itertools.takewhile(
        lambda run: run.status == "failed" and questions.get(run.id) == questions.get(job.run.id), earlier_runs
    )
    try_ids = {run.id for run in tries}
    return next((twin for twin in twins if twin.run_id in try_ids), None)


def _is_done_as(earlier: Call, call: Call) -> bool:
    return earlier.state == "done" and earlier.name == call.name and _arguments(earlier) == _arguments(call)


def _arguments(call: Call) -> object:
    """Only asked of calls that have passed validation."""
    return json.loads(call.arguments.strip() or "{}") or {}
