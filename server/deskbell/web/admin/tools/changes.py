"""The page on which someone reviews and accepts what an MCP server has changed in a tool."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from deskbell.service.editing import tool_changes
from deskbell.site import Site
from deskbell.web.admin.language import _
from deskbell.web.admin.permissions import audit, needs
from deskbell.web.admin.settings.differences import compare
from deskbell.web.admin.tools.trying import find_tool


def add_routes(backend: Blueprint, site: Site) -> None:
    @backend.get("/tools/<theme>/<name>/change")
    @needs("editor")
    def tool_change(theme: str, name: str) -> ResponseReturnValue:
        bot, tool = find_tool(site, theme, name)
        change = tool_changes.waiting_changes(site, bot).get(name)
        pieces = list(compare(change.before, change.after)) if change else []
        return render_template("admin/tool_change.html", theme=theme, tool=tool, change=change, pieces=pieces)

    @backend.post("/tools/<theme>/<name>/change")
    @needs("editor")
    def accept_tool_change(theme: str, name: str) -> ResponseReturnValue:
        bot, tool = find_tool(site, theme, name)
        if not tool_changes.accept(site, bot, tool, request.form["digest"]):
            flash(_("Nothing was accepted: the tool is no longer as you saw it."), "error")
            return redirect(url_for("admin.tool_change", theme=theme, name=name), 303)
        audit(site, "published", name, theme)
        flash(_("The change to “%(tool)s” is accepted.") % {"tool": tool.label}, "good")
        return redirect(url_for("admin.tools"), 303)
