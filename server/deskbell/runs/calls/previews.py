"""Runs a tool's preview: a read-only function that says in plain words what a call will do, or refuses it."""

from deskbell.records import Json
from deskbell.records.conversation import Call
from deskbell.records.theme import Tool
from deskbell.runs.calls import functions, rehearsal
from deskbell.runs.calls.outcome import FAILED, Outcome
from deskbell.runs.job import Job
from deskbell.tools.defaults import with_defaults
from deskbell.tools.host import HostDied, NoAnswer


def run(job: Job, call: Call, tool: Tool, arguments: Json) -> Outcome:
    """Run the tool's preview. A "done" outcome has the text for the visitor, which is empty if there is no preview."""
    # A test with fixed outputs plays in a made-up world, against which a preview would refuse the call.
    if not tool.preview or (job.run.options.fixed_outputs and rehearsal.stand_in_output(job, call, tool) is not None):
        return Outcome("done", "")
    hosts, index = job.engine.hosts, job.site.functions.scan()
    function = index.locate(tool.preview)
    if function is None:
        return Outcome("failed", FAILED, " ".join(map(str, index.preview_faults(tool))))
    typed_tool = index.locate(tool.name) if tool.kind == "python" else None  # it knows its defaults best
    request = {
        "preview": function.name,
        "module": function.module,
        "arguments": arguments,
        "typed_tool": typed_tool and [typed_tool.module, typed_tool.name],
        "defaults": with_defaults({}, tool.parameters),
        "context": functions.context_of(job, call),
    }
    try:
        try:
            with hosts.shared(index.version) as host:
                return functions.outcome_of(host.request(request, tool.timeout))
        except HostDied:  # the crash may have been another function's
            with hosts.private() as host:
                return functions.outcome_of(host.request(request, tool.timeout))
    except NoAnswer as error:
        return Outcome("failed", FAILED, f"The preview {tool.preview} failed. {error}")
