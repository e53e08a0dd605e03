"""Calls the hooks of a program's parser, in the function host."""

import logging
from typing import Any

from deskbell.errors import DeskbellError, Refused
from deskbell.masking import masked
from deskbell.records import Json
from deskbell.records.run import OutboxTask
from deskbell.runs.job import Engine, Job
from deskbell.tools.host import HostDied, NoAnswer

log = logging.getLogger(__name__)
HOOK_SECONDS = 60


class HookFailed(DeskbellError):
    pass


def has_hook(parser: Json | None, name: str) -> bool:
    return parser is not None and name in parser["hooks"]


def require_importable(job: Job) -> None:
    """Fail the run if its parser cannot be imported, before the model is paid or any tool has run."""
    parser = job.run.options.parser
    if parser and (has_hook(parser, "parse_response") or has_hook(parser, "execute_functions")):
        try:
            _call(job.engine, job.run.id, parser, "import", [], {})
        except HookFailed as error:
            raise Refused("parser_failed", str(error)) from None


def parse_response(job: Job, response: str) -> Any:
    parser = job.run.options.parser
    if parser is None or not has_hook(parser, "parse_response"):
        return response
    try:
        return _call(job.engine, job.run.id, parser, "parse_response", [response], {})
    except HookFailed as error:
        raise Refused("parser_failed", str(error)) from None


def report_waiting(engine: Engine, task: OutboxTask) -> None:
    try:
        _report(engine, task, "waiting", None)
    except HookFailed as error:  # not tried again, since the final status would have to wait for it
        log.error("%s: %s", task.run_id, error)


def report_ending(engine: Engine, task: OutboxTask) -> None:
    run = engine.site.store.runs.get(task.run_id)
    if run and run.status == "completed":
        _report(engine, task, "completed", run.result)
    else:
        _report(engine, task, "error", run.failure if run else "The conversation was erased.")


def _report(engine: Engine, task: OutboxTask, status: str, response: Any) -> None:
    parser, thread_id = task.details["parser"], task.details["thread_id"]
    messages = engine.site.store.conversations.messages(thread_id)
    question = next((message for message in messages if message.run_id == task.run_id), None)
    keywords = {
        "message": question.text if question else None,
        "file_path": parser["file_path"],
        "file_name": question.file.name if question and question.file else None,
        "response": response,
    }
    _call(engine, task.run_id, parser, "status_update", [status, task.run_id, thread_id], keywords)


def _call(engine: Engine, run_id: str, parser: Json, hook: str, arguments: list[Any], keywords: Json) -> Any:
    request = {"parser": parser, "hook": hook, "arguments": arguments, "keywords": keywords}
    try:
        try:
            with engine.hosts.shared(engine.site.functions.scan().version, parser) as host:
                reply = host.request(request, HOOK_SECONDS)
        except HostDied:  # the crash may have been another run's
            with engine.hosts.private() as host:
                reply = host.request(request, HOOK_SECONDS)
    except NoAnswer as error:
        reply = {"traceback": str(error)}
    if "value" in reply:
        return reply["value"]
    cause = masked(f"{parser['class']}.{hook} failed: {reply.get('traceback') or reply.get('tool_error')}".strip())
    engine.site.store.runs.record_hook_error(run_id, cause)
    raise HookFailed(cause)
