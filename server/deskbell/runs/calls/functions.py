"""Runs a checked call in the function host, and says what came of it."""

import traceback
from collections.abc import Callable

from deskbell.errors import StoreUnavailable, ToolError
from deskbell.providers.step import Interrupted
from deskbell.records import Json
from deskbell.records.conversation import Call
from deskbell.records.theme import Tool
from deskbell.runs import built_in
from deskbell.runs.calls import mcp
from deskbell.runs.calls.outcome import FAILED, Outcome, without_answer
from deskbell.runs.job import Job
from deskbell.runs.parsers import has_hook
from deskbell.tools.host import HostDied, NoAnswer
from deskbell.tools.user_code import as_output


def run(job: Job, call: Call, tool: Tool, arguments: Json, on_start: Callable[[], None]) -> Outcome:
    """Run the call, and call `on_start` at the last moment before the function itself."""
    if tool.is_built_in:
        on_start()
        return _run_built_in(job, tool, arguments)
    if tool.server:
        return mcp.run(job, call, tool, arguments, on_start)
    hosts, index = job.engine.hosts, job.site.functions.scan()
    function = index.locate(tool.name) if tool.kind == "python" else index.find(tool.name)
    parser = job.run.options.parser if has_hook(job.run.options.parser, "execute_functions") else None
    if function is None and parser is None:
        on_start()
        return Outcome("failed", FAILED, " ".join(map(str, index.function_faults(tool))))
    request = {
        "parser": parser,
        "call": {"id": call.id, "name": call.name},
        "module": function and function.module,
        "function": function and function.name,
        "takes_context": function and function.takes_context,
        "is_typed": tool.kind == "python",
        "arguments": arguments,
        "context": context_of(job, call),
    }
    is_private = tool.confirm or call.state == "approved"
    try:
        try:
            with hosts.private() if is_private else hosts.shared(index.version, parser) as host:
                on_start()
                return outcome_of(host.request(request, tool.timeout))
        except HostDied:
            if is_private or not tool.idempotent:
                raise
        with hosts.private() as host:  # the crash may have been another function's
            on_start()
            return outcome_of(host.request(request, tool.timeout))
    except NoAnswer as error:
        return without_answer(tool, str(error))


def _run_built_in(job: Job, tool: Tool, arguments: Json) -> Outcome:
    try:
        return outcome_of({"value": as_output(built_in.run(job, tool.name, arguments))})
    except ToolError as error:
        return outcome_of({"tool_error": str(error)})
    except (Interrupted, StoreUnavailable):
        raise
    except Exception:
        return outcome_of({"traceback": traceback.format_exc()})


def context_of(job: Job, call: Call) -> Json:
    return {
        "call_id": call.id,
        "conversation_id": job.conversation.id,
        "theme": job.theme.name,
        "visitor": job.conversation.visitor,
        "language": job.theme.visitor_language,
        "timezone": job.theme.timezone,
        "data_dir": str(job.site.var_dir / "data"),
    }


def outcome_of(reply: Json) -> Outcome:
    if "tool_error" in reply:
        return Outcome("failed", f"Error: {reply['tool_error']}")
    if "traceback" in reply:
        return Outcome("failed", FAILED, reply["traceback"])
    return Outcome("done", reply["value"]["text"], shown=reply["value"]["shown"])
