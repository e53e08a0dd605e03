"""Which tools a run knows of, and which of them the model may use."""

from dataclasses import replace

from deskbell.errors import Fault
from deskbell.records.theme import Tool
from deskbell.runs import built_in
from deskbell.runs.calls import descriptions
from deskbell.runs.job import Job
from deskbell.runs.model.providers import preset
from deskbell.runs.parsers import has_hook
from deskbell.themes import parse_tools
from deskbell.tools.finder import FunctionIndex
from deskbell.tools.inspector import Wait


def with_tools(job: Job) -> Job:
    """Give the job a theme that has every declared tool, and the tools that are offered."""
    job = job if job.run.options.call_only else replace(job, preset=preset(job))
    job = replace(job, theme=replace(job.theme, tools=_declared_tools(job)))
    asked = job.theme
    if job.run.options.call_only:  # no model is asked, so other tools' servers need not start
        called = _called_tools(job)
        asked = replace(asked, tools={name: tool for name, tool in asked.tools.items() if name in called})
    wait: Wait = "briefly" if job.conversation.source == "visitor" else "fully"
    findings = descriptions.look_up(job.site, job.engine.inspector, asked, wait, lambda: _called_tools(job))
    theme = replace(job.theme, tools=descriptions.completed(job.theme.tools, findings))
    job, functions = replace(job, theme=theme, findings=findings), job.site.functions.scan()
    return replace(job, tools={name: tool for name, tool in theme.tools.items() if _is_offered(job, functions, tool)})


def why_not_offered(job: Job, name: str) -> str:
    tool = job.theme.tools.get(name)
    if tool is None:
        return ""
    if not tool.enabled:
        return f"{name} is switched off."
    if faults := _faults(job, job.site.functions.scan(), tool):
        return " ".join(str(fault) if fault.file else f"{fault.problem} {fault.fix}" for fault in faults)
    return f"{name} needs a signed-in visitor." if tool.is_described else f"{name} was still starting."


def _declared_tools(job: Job) -> dict[str, Tool]:
    """Merge the tools of the server, the parser and the theme. The theme's win, so that its `confirm` holds."""
    on_server = job.preset.tools
    tools = parse_tools(on_server, "The model's server") if on_server else {}
    if parser := job.run.options.parser:
        tools |= parse_tools(parser["tools"], parser["class"])
    return tools | job.theme.tools | built_in.tools(job.site, job.theme)


def _called_tools(job: Job) -> set[str]:
    return {call.name for call in job.site.store.calls.in_run(job.conversation.id, job.run.id) if call.is_open}


def _is_offered(job: Job, functions: FunctionIndex, tool: Tool) -> bool:
    is_allowed = tool.enabled and (bool(job.conversation.visitor) or not tool.requires_identity)
    return is_allowed and tool.is_described and not _faults(job, functions, tool)


def _faults(job: Job, functions: FunctionIndex, tool: Tool) -> list[Fault]:
    options = job.run.options
    if tool.is_built_in:
        return []
    if tool.name in job.findings and (fault := descriptions.fault_of(tool, job.findings[tool.name])):
        return [fault]
    if tool.is_described and tool.name in options.fixed_outputs:
        return []
    if tool.kind == "function" and has_hook(options.parser, "execute_functions"):
        return functions.preview_faults(tool)
    return functions.tool_faults(tool)
