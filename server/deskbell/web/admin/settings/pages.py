"""The page on which editors change a bot's draft, beside a chat with it."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from deskbell.errors import Fault, Refused
from deskbell.records import Json
from deskbell.service.editing import edits, publishing
from deskbell.site import Site
from deskbell.store.versions import Draft
from deskbell.web.admin import forms
from deskbell.web.admin.bots import chosen_bot
from deskbell.web.admin.language import _
from deskbell.web.admin.permissions import audit, needs
from deskbell.web.admin.settings import preview, versions
from deskbell.web.admin.settings.fields import SettingField, changed_fields, fields_of, stamp, tidy


@dataclass(frozen=True)
class TypedChange:
    """What an editor has changed in one field."""

    text: str
    value: Any
    fault: Fault | None
    collides: bool  # someone else has changed it since the page was loaded


def add_routes(backend: Blueprint, site: Site) -> None:
    preview.add_routes(backend, site)
    versions.add_routes(backend, site)

    @backend.get("/settings")
    @backend.get("/settings/<theme>")
    @needs("editor")
    def settings(theme: str | None = None) -> ResponseReturnValue:
        names = site.themes.names()
        name = chosen_bot(theme, names)
        if name is None:
            return render_template("admin/settings_unavailable.html", names=names, name=None)
        try:
            return _page(site, name, site.store.versions.draft(name), {})
        except Refused as refusal:
            if refusal.code != "theme_unavailable":
                raise
            return render_template("admin/settings_unavailable.html", names=names, name=name)

    @backend.post("/settings/<theme>")
    @needs("editor")
    def save_draft(theme: str) -> ResponseReturnValue:
        fields = fields_of(site, theme)
        with site.store.transaction():
            draft = site.store.versions.lock(theme)
            typed = _read_form(fields, edits.flatten(draft.edits))
            is_refused = any(entry.fault or entry.collides for entry in typed.values())
            if not is_refused:
                publishing.change_draft(site, theme, {key: entry.value for key, entry in typed.items()})
        if is_refused:
            return _page(site, theme, draft, typed), 409 if any(entry.collides for entry in typed.values()) else 400
        if key := request.form.get("reset"):
            return _page(site, theme, site.store.versions.draft(theme), {}, undo={key: request.form.get(key, "")})
        if "review" in request.form:
            return redirect(url_for("admin.review", theme=theme), 303)
        flash(_("The draft is saved. Visitors see it once you publish it."), "good")
        previewed = site.themes.from_file(theme).find_language(_previewed())
        return redirect(url_for("admin.settings", theme=theme, preview=previewed), 303)

    @backend.post("/settings/<theme>/offline")
    @needs("editor")
    def set_offline(theme: str) -> ResponseReturnValue:
        if (choice := request.form.get("offline")) not in ("0", "1"):
            raise Refused("bad_request", _("Nothing was changed. Go back, reload and try again."))
        publishing.set_offline(site, theme, choice == "1")
        audit(site, "set_offline" if choice == "1" else "set_online", theme=theme)
        if choice == "1":
            flash(_("The bot is offline. Answers under way were ended."), "warning")
        else:
            flash(_("The bot is online again."), "good")
        is_from_overview = urlsplit(request.referrer or "").path.rstrip("/") == url_for("admin.overview")
        return redirect(url_for("admin.overview" if is_from_overview else "admin.settings", theme=theme), 303)


def _previewed() -> str:
    """Give the preview's language: that of the button pressed, or else the one it had."""
    return request.form.get("preview") or request.args.get("preview", "")


def _read_form(fields: list[SettingField], draft: Json) -> dict[str, TypedChange]:
    """Collect the fields that the editor has changed.

    Each field comes with a hash of the text that it was loaded with, so two editors collide only in the same field.
    """
    typed = {}
    for field in fields:
        seen, is_reset = request.form.get(f"seen.{field.key}"), request.form.get("reset") == field.key
        source = f"undo.{field.key}" if request.form.get("undo") == field.key else field.key
        text = field.text(None) if is_reset else tidy(request.form.get(source, ""))
        # An unpublished text exists only in the draft, so it counts as typed if a colleague has removed it there.
        is_untouched = stamp(text) == seen and not is_reset and f"held.{field.key}" not in request.form
        if seen in (None, forms.THEIRS) or is_untouched:
            continue
        value, current = field.read(text), field.text(draft.get(field.key))
        collides = stamp(current) != seen and current != field.text(value)
        typed[field.key] = TypedChange(text, value, edits.fault_in(field.key, value), collides)
    return typed


def _page(site: Site, name: str, draft: Draft, typed: dict[str, TypedChange], undo: Json | None = None) -> str:
    published, fields = site.store.versions.published(name), fields_of(site, name)
    theme = site.published_theme(name)
    return render_template(
        "admin/settings.html",
        theme=theme,
        text_language=theme.find_language(_previewed()) or theme.language,
        names=site.themes.names(),
        fields=fields,
        draft=edits.flatten(draft.edits),
        revision=draft.revision,
        unpublished=changed_fields(fields, published.edits, draft.edits),
        typed=typed,
        undo=undo or {},
        translate=_,  # for the wording of faults, which is no literal in the template
    )
