"""The language in which an editor sees the backend."""

from flask import Blueprint, Flask, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from deskbell import languages
from deskbell.web.admin.permissions import needs

LANGUAGES = {code: languages.texts(code, "formats")["name"] for code in languages.having("formats")}


def add_routes(app: Flask, backend: Blueprint) -> None:
    app.jinja_env.add_extension("jinja2.ext.i18n")
    app.jinja_env.policies["ext.i18n.trimmed"] = True
    app.jinja_env.install_gettext_callables(_, ngettext, newstyle=True)  # type: ignore[attr-defined]
    backend.context_processor(lambda: {"language": current(), "languages": LANGUAGES})

    @backend.post("/language")
    @needs("nothing")
    def choose_language() -> ResponseReturnValue:
        if (chosen := request.form.get("language")) in LANGUAGES:
            session["language"] = chosen
        home, page = url_for("admin.overview"), request.form.get("page", "")
        return redirect(page if page.startswith((f"{home}/", f"{home}?")) and page.isprintable() else home, 303)


def current() -> str:
    if "language" not in g:
        wanted = (code[:2].lower() for code in request.accept_languages.values())
        g.language = session.get("language") or next((code for code in wanted if code in LANGUAGES), "en")
    return str(g.language)


def _(text: str) -> str:
    return str(languages.texts(current(), "backend").get(text, text))


def ngettext(singular: str, plural: str, number: int) -> str:
    return _(singular if number == 1 else plural)
