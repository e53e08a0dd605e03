"""Completes "python" and "mcp" tools with what their implementations say, and withholds those that are unfit."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from deskbell.errors import Fault
from deskbell.masking import masked
from deskbell.records.findings import Finding
from deskbell.records.theme import Theme, Tool
from deskbell.site import Site
from deskbell.themes.described import description_problem, with_description
from deskbell.tools.inspector import Inspector, Wait

log = logging.getLogger(__name__)


def described_tools(theme: Theme) -> list[Tool]:
    """List the tools whose implementations are to be asked."""
    return [tool for tool in theme.tools.values() if tool.kind != "function" and tool.enabled]


def completed(tools: Mapping[str, Tool], findings: Mapping[str, Finding]) -> dict[str, Tool]:
    """Give each tool the description that was accepted for it, if there is one."""
    accepted = {name: finding.accepted for name, finding in findings.items() if finding.accepted}
    return {name: with_description(tool, accepted[name]) if name in accepted else tool for name, tool in tools.items()}


def as_last_found(site: Site, theme: Theme) -> dict[str, Tool]:
    """Give the theme's tools as a consumer last found them. Loads and starts nothing."""
    return completed(theme.tools, site.store.findings.of_tools(theme.name, theme.tools.values()))


def fault_of(tool: Tool, finding: Finding) -> Fault | None:
    """Say why the tool is withheld."""
    if finding.has_changed:
        problem = f"The server has changed the description or schema of {tool.name}, so the tool is withheld."
        return Fault("", "", problem, "Review the change on the backend's Tools page, or with: deskbell mcp accept")
    return finding.fault


def checked(tool: Tool, finding: Finding) -> Finding:
    """Turn a description that cannot be used into a fault."""
    if finding.found and (problem := description_problem(finding.found, tool.strict)):
        fix = 'Correct it in the implementation, or remove "strict".' if tool.strict else "Correct it at its source."
        return replace(
            finding, found=None, fault=Fault("", "", f"The schema of {tool.name} cannot be used. {problem}", fix)
        )
    return finding


def look_up(
    site: Site, inspector: Inspector, theme: Theme, wait: Wait, called: Callable[[], Collection[str]] = tuple
) -> dict[str, Finding]:
    """Find what the theme's tools say now, and store it. See `Inspector.find` for what is waited for."""
    if not (tools := described_tools(theme)):
        return {}
    return record(site, theme, inspector.find(tools, wait, called))


def record(site: Site, theme: Theme, findings: Mapping[str, Finding]) -> dict[str, Finding]:
    """Store the findings that are news. Returns all of them, with what has been accepted."""
    stored = site.store.findings.of_tools(theme.name, theme.tools.values())
    return {name: _record(site, theme, theme.tools[name], own, stored.get(name)) for name, own in findings.items()}


def _record(site: Site, theme: Theme, tool: Tool, finding: Finding, known: Finding | None) -> Finding:
    finding = checked(tool, finding)
    if fault := finding.fault:  # as it is stored, or it would be news every time
        finding = replace(finding, fault=replace(fault, problem=masked(fault.problem)))
    if known and replace(known, accepted=None) == finding:
        return known
    if known and known.accepted and known.asked_at > finding.asked_at:
        # Another process has asked since. Its description from a server is the newer one, but faults and
        # function files may differ from machine to machine.
        if tool.server and known.found and finding.found:
            return known
        return replace(finding, accepted=known.accepted if tool.server else finding.found)
    recorded = site.store.findings.record(theme.name, tool, finding)
    if fault := fault_of(tool, recorded):
        log.error("Theme %s does not offer %s. %s %s", theme.name, tool.name, fault.problem, fault.fix)
    return recorded


def keep_up(site: Site, inspector: Inspector) -> None:
    """Start what the themes need, notice changes and stop what they no longer need, without waiting for any."""
    themes = site.themes_from_files()
    for theme in themes:
        if any(tool.kind != "function" for tool in theme.tools.values()):
            with_switches = site.published_theme_or_default(theme.name)
            look_up(site, inspector, with_switches, wait="never")
    inspector.keep_only({server for theme in themes for server in theme.mcp_servers.values()})
