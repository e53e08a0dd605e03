"""Sends a checked call to its MCP server, and says what came of it."""

from collections.abc import Callable

from deskbell.records import Json
from deskbell.records.conversation import Call
from deskbell.records.theme import McpServer, Tool
from deskbell.runs.calls import descriptions
from deskbell.runs.calls.outcome import FAILED, Outcome, without_answer
from deskbell.runs.job import Job
from deskbell.tools.user_code import within_limit


def run(job: Job, call: Call, tool: Tool, arguments: Json, on_start: Callable[[], None]) -> Outcome:
    """Call `on_start` just before the call is sent."""
    reply = _send(job, call, tool, arguments, on_start)
    # Only a call that cannot have taken effect: one that reached no session, or that changes nothing.
    if "try_again" in reply or (tool.read_only and "lost" in reply and "timed_out" not in reply):
        reply = _send(job, call, tool, arguments, on_start)
    if "not_run" in reply:
        return Outcome("failed", FAILED, reply["not_run"])
    if "lost" in reply:
        return without_answer(tool, reply["lost"])
    text = within_limit(reply["text"])
    return Outcome("failed", f"Error: {text}") if reply["is_error"] else Outcome("done", text)


def _send(job: Job, call: Call, tool: Tool, arguments: Json, on_start: Callable[[], None]) -> Json:
    assert tool.server
    inspector = job.engine.inspector
    # Servers change their tools in silence. Asking first also finds a dead connection while that is still harmless.
    found = inspector.find_again(tool)
    fault = descriptions.fault_of(tool, descriptions.record(job.site, job.theme, {tool.name: found})[tool.name])
    on_start()
    if fault:
        return {"not_run": f"{fault.problem} {fault.fix}"}
    if found.found != job.findings[tool.name].accepted:
        return {"not_run": "The tool was changed after the call had been checked."}
    meta = _meta(job, call, tool.server)
    return inspector.servers.call(tool.server, tool.name_on_server, arguments, meta, tool.timeout)


def _meta(job: Job, call: Call, server: McpServer) -> Json:
    meta: Json = {"deskbell/call_id": call.id, "deskbell/language": job.theme.visitor_language}
    if server.send_identity and job.conversation.visitor:
        meta["deskbell/visitor"] = job.conversation.visitor
    return meta
