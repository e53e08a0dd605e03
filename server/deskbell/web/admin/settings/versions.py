"""The pages that publish a draft, list the versions, and roll back to one."""

from itertools import pairwise

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from deskbell.service.editing import publishing
from deskbell.site import Site
from deskbell.web.admin.language import _
from deskbell.web.admin.permissions import me, needs
from deskbell.web.admin.settings.differences import differences
from deskbell.web.admin.settings.fields import fields_of

NOTE_CHARACTERS = 200
VERSIONS_PER_PAGE = 10


def add_routes(backend: Blueprint, site: Site) -> None:
    @backend.get("/settings/<theme>/publish")
    @needs("editor")
    def review(theme: str) -> str:
        return _review(site, theme)

    @backend.post("/settings/<theme>/publish")
    @needs("editor")
    def publish(theme: str) -> ResponseReturnValue:
        revision, note = request.form.get("revision", -1, int), request.form.get("note", "").strip()[:NOTE_CHARACTERS]
        try:
            if "discard" in request.form:
                publishing.discard_draft(site, theme, revision)
                flash(_("The draft is discarded."), "good")
                return redirect(url_for("admin.settings", theme=theme), 303)
            return _published(theme, publishing.publish(site, theme, revision, note, me().name))
        except publishing.EditConflict:
            return _review(site, theme, has_conflict=True, note=note), 409

    @backend.get("/settings/<theme>/history")
    @needs("editor")
    def history(theme: str) -> str:
        bot, fields = site.published_theme(theme), fields_of(site, theme)
        newest = max(0, min(request.args.get("from", bot.version, int), bot.version))
        versions = site.store.versions.history(theme, newest, VERSIONS_PER_PAGE + 1)
        return render_template(
            "admin/history.html",
            theme=bot,
            names=site.themes.names(),
            versions=[(new, differences(fields, old.edits, new.edits)) for new, old in pairwise(versions)],
            older=versions[-1].number,
        )

    @backend.route("/settings/<theme>/history/<int:number>", methods=["GET", "POST"])
    @needs("editor")
    def roll_back(theme: str, number: int) -> ResponseReturnValue:
        if request.method != "POST":
            return _rollback(site, theme, number)
        try:
            return _published(
                theme, publishing.roll_back(site, theme, number, request.form.get("version", -1, int), me().name)
            )
        except publishing.EditConflict:
            return _rollback(site, theme, number, has_conflict=True), 409


def _review(site: Site, name: str, has_conflict: bool = False, note: str = "") -> str:
    draft = site.store.versions.draft(name)  # first, so that its revision is never newer than what the page shows
    return render_template(
        "admin/publish.html",
        theme=site.published_theme(name, edits=draft.edits),
        names=site.themes.names(),
        revision=request.args.get("seen", draft.revision, int),  # running the tests must not count as a new look
        changes=differences(fields_of(site, name), site.store.versions.published(name).edits, draft.edits),
        has_conflict=has_conflict,
        note=note,
        note_characters=NOTE_CHARACTERS,
    )


def _rollback(site: Site, name: str, number: int, has_conflict: bool = False) -> str:
    published = site.store.versions.published(name)
    return render_template(
        "admin/rollback.html",
        theme=site.published_theme(name),
        names=site.themes.names(),
        number=number,
        live=published.version,
        changes=differences(fields_of(site, name), published.edits, publishing.version(site, name, number).edits),
        has_conflict=has_conflict,
    )


def _published(theme: str, number: int) -> ResponseReturnValue:
    flash(_("Version %(number)s is live.") % {"number": number}, "good")
    return redirect(url_for("admin.history", theme=theme), 303)
