"""Which tools a run knows of, and which of them the model may use."""

from deskbell.records.theme import Tool
from deskbell.runs import built_in
from deskbell.runs.job import Job
from deskbell.runs.model.providers import preset
from deskbell.runs.parsers import has_hook
from deskbell.themes import parse_tools
from deskbell.tools.finder import FunctionIndex


def declared_tools(job: Job) -> dict[str, Tool]:
    """The theme comes last, so that nobody can declare its `confirm` away."""
    on_server = () if job.run.options.call_only else preset(job).tools
    tools = parse_tools(on_server, "The model's server") if on_server else {}
    if parser := job.run.options.parser:
        tools |= parse_tools(parser["tools"], parser["class"])
    return tools | job.theme.tools | built_in.tools(job.site, job.theme)


def offered_tools(job: Job) -> dict[str, Tool]:
    functions = job.site.functions.scan()
    has_parser = has_hook(job.run.options.parser, "execute_functions")
    return {
        name: tool
        for name, tool in job.theme.tools.items()
        if tool.enabled
        and (job.conversation.visitor or not tool.requires_identity)
        and (has_parser or name in job.run.options.fixed_outputs or _is_served(functions, tool))
    }


def _is_served(functions: FunctionIndex, tool: Tool) -> bool:
    if tool.is_built_in:
        return True
    return bool(functions.find(tool.name)) and not functions.faults(tool.name, tool.parameters.get("properties", ()))
