"""Runs that test a bot: they take fixed outputs, and leave the world as it is."""

from deskbell.records.conversation import Call
from deskbell.records.theme import Tool
from deskbell.runs.job import Job

NOT_CARRIED_OUT = "The call is valid. This is a test, so it was not carried out; answer as if it had succeeded."


def stand_in_output(job: Job, call: Call, tool: Tool) -> str | None:
    """Return the output that a rehearsal gives in place of running the tool, or None if the tool really runs."""
    options = job.run.options
    if outputs := options.fixed_outputs.get(tool.name):
        calls = job.site.store.calls.in_run(job.conversation.id, job.run.id)
        turn = [other.id for other in calls if other.name == tool.name].index(call.id)
        return outputs[min(turn, len(outputs) - 1)]
    if options.really_run is None or tool.read_only or tool.name in options.really_run:
        return None
    return NOT_CARRIED_OUT


def skips_confirmation(job: Job) -> bool:
    """Tell whether this is an unattended rehearsal. Its author chose which tools run, and so has approved them."""
    return job.run.options.really_run is not None and not job.run.options.attended
