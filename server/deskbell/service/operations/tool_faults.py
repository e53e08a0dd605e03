"""The faults of the functions and servers behind a theme's tools."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace

from deskbell.errors import DeskbellError, Fault
from deskbell.records.findings import Finding
from deskbell.records.theme import Tool
from deskbell.runs.calls import descriptions
from deskbell.site import Site
from deskbell.themes.report import nearest, quote
from deskbell.tools.definitions import DIRECTORY
from deskbell.tools.finder import python_name
from deskbell.tools.inspector import Inspector

SiteFindings = Mapping[str, Mapping[str, Finding]]  # by theme and tool


def inspect_site(site: Site) -> SiteFindings:
    """Load the typed functions and ask the MCP servers for their tools, without storing what is found."""
    tools = {theme.name: descriptions.described_tools(theme) for theme in site.themes_from_files()}
    findings: dict[str, dict[str, Finding]] = {}
    with closing(Inspector(site.directory, site.settings, site.functions)) as inspector:
        for own in tools.values():
            inspector.find(own, wait="never")  # so that all start side by side
        for theme, own in tools.items():
            found, stored = inspector.find(own, wait="fully"), stored_findings(site, theme)
            findings[theme] = {}
            for tool in (tool for tool in own if tool.name in found):
                finding = descriptions.checked(tool, found[tool.name])
                accepted = stored[tool.name].accepted if tool.server and tool.name in stored else None
                findings[theme][tool.name] = replace(finding, accepted=accepted or finding.found)
    return findings


def stored_findings(site: Site, theme: str) -> dict[str, Finding]:
    """Give what consumers have found about the tools that are switched on, if there is a database to ask."""
    if all(tool.kind == "function" for tool in site.themes.declared_tools(theme).values()) or not has_database(site):
        return {}
    with suppress(DeskbellError):
        return site.store.findings.of_tools(theme, descriptions.described_tools(site.published_theme(theme)))
    return {}


def has_database(site: Site) -> bool:
    return not site.settings.faults() and bool(site.settings.database_url or any(site.var_dir.glob("*.db")))


def tool_faults(site: Site, theme: str, findings: Mapping[str, Finding]) -> Iterator[Fault]:
    index, declared = site.functions.scan(), site.themes.declared_tools(theme)
    for tool in descriptions.completed(declared, findings).values():
        if not python_name(tool.name).isidentifier():
            continue  # the name is reported as illegal, and no function could have it
        faults = index.tool_faults(tool)
        if not faults and tool.name in findings and tool.kind != "function":
            faults = list(_finding_faults(tool, findings[tool.name]))
        for fault in faults:
            if fault.file in ("", DIRECTORY):  # it has no line of its own, but its declaration has
                file, place = site.themes.declaration(theme, tool.name)
                fault = replace(fault, file=file, place=fault.place or place)
            yield replace(fault, tool=tool.name, severity=fault.severity if tool.enabled else "warning")


def _finding_faults(tool: Tool, finding: Finding) -> Iterator[Fault]:
    if fault := descriptions.fault_of(tool, finding):
        yield fault
        return
    if not tool.description:
        fix = 'Give its entry a "description".' if tool.server else "Give the function a docstring."
        yield Fault("", "", f"Nothing tells the model what {tool.name} does.", fix, "warning")
    properties = tool.parameters["properties"]
    for name in (name for name in tool.titles if name not in properties):
        fix = f"Did you mean {quote(near)}?" if (near := nearest(name, properties)) else "Remove it."
        yield Fault("", "", f'"titles" names {quote(name)}, which is no parameter of {tool.name}.', fix, "warning")
