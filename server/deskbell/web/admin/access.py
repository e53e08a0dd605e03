"""Who may enter the backend. Every route on its blueprint needs a login unless it is listed here."""

import math
import secrets
import time
from urllib.parse import quote, urlencode

from flask import Blueprint, Flask, Request, Response, flash, g, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from werkzeug.exceptions import MethodNotAllowed, NotFound, RequestEntityTooLarge
from wtforms import ValidationError  # type: ignore[import-untyped]

from deskbell.errors import Refused, StoreUnavailable
from deskbell.knowledge.extract import MAX_MB
from deskbell.site import Site
from deskbell.web.admin.language import _
from deskbell.web.admin.password import current_stamp, reset_password, stamp_if_right
from deskbell.web.problems import STATUSES
from deskbell.web.visitors import address_key

LOGIN_SECONDS = 12 * 3600
ATTEMPTS_PER_ADDRESS = (10, 300)  # so many in so many seconds
ATTEMPTS_IN_ALL = (60, 60)
FORM_BYTES = 4 << 20  # the longest instructions, percent-encoded
LOGIN_FORM_BYTES = 64 << 10
TOKEN_HEADER = "X-CSRFToken"  # for a script, which has no form to carry the token

_UPLOAD_ENDPOINTS = ("admin.new_file", "admin.edit_upload")
_OPEN_ENDPOINTS = ("admin.login", "admin.static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; "
    "img-src 'self'; require-trusted-types-for 'script'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class _BackendCookie(SecureCookieSessionInterface):
    """Sent only to the backend, and only over HTTPS wherever the backend is reached that way."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return super().open_session(app, request) if request.path.startswith("/admin") else None

    def get_cookie_path(self, app: Flask) -> str:
        return f"{request.script_root}/admin"

    def get_cookie_secure(self, app: Flask) -> bool:
        # Anyone may claim HTTPS here, since it only makes their own cookie stricter.
        claims = (request.headers.get(name, "") for name in ("X-Forwarded-Proto", "Origin"))
        return request.is_secure or any(claim.startswith("https") for claim in claims)


def protect(app: Flask, backend: Blueprint, site: Site) -> None:
    app.secret_key = site.secret_key
    app.session_interface = _BackendCookie()
    app.config.update(SESSION_COOKIE_NAME="deskbell_admin", SESSION_COOKIE_SAMESITE="Lax")
    backend.context_processor(lambda: {"csrf_token": generate_csrf})

    @backend.before_request
    def guard() -> ResponseReturnValue | None:
        g.logged_in = request.endpoint != "admin.static" and _is_logged_in(site)
        request.max_content_length = request.max_form_memory_size = FORM_BYTES if g.logged_in else LOGIN_FORM_BYTES
        if g.logged_in and request.endpoint in _UPLOAD_ENDPOINTS:
            request.max_content_length = FORM_BYTES + MAX_MB * 1_000_000
        if TOKEN_HEADER in request.headers:
            if g.logged_in and _is_valid(request.headers[TOKEN_HEADER]):
                return None
            raise Refused("bad_identity", _("Your login has ended. Reload the page."))
        if not g.logged_in and request.endpoint not in _OPEN_ENDPOINTS:
            if _is_opening_a_page():
                session["wanted"] = request.script_root + quote(request.path) + _query()
            return redirect(url_for("admin.login"), 303)
        if request.method in ("GET", "HEAD", "OPTIONS") or _is_valid(request.form.get("csrf_token")):
            return None
        if not g.logged_in:
            return _login_form(_("This form has expired, or cookies are blocked. Please try again."), 400)
        return _notice(_("This form has expired"), _("Nothing was changed. Go back, reload and try again."), 400)

    @backend.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint != "admin.static":
            response.headers["Cache-Control"] = "no-store"
        return response

    @backend.errorhandler(StoreUnavailable)
    def database_is_away(error: StoreUnavailable) -> ResponseReturnValue:
        return _notice(_("The database is out of reach"), _("Try again shortly. The server's log has the cause."), 503)

    @backend.errorhandler(RequestEntityTooLarge)
    def too_large(error: RequestEntityTooLarge) -> ResponseReturnValue:
        if request.mimetype == "multipart/form-data":
            problem = _("The file is larger than %(most)s MB. Split it, or remove its pictures.") % {"most": MAX_MB}
            return _notice(_("That did not work"), problem, 413)
        return _notice(_("That did not work"), _("The text is far too long. Go back and shorten it."), 413)

    @backend.errorhandler(Refused)
    def refused(error: Refused) -> ResponseReturnValue:
        if error.code == "not_found":
            return _notice(_("Not found"), _("It may have been erased."), 404)
        return _notice(_("That did not work"), str(error), STATUSES.get(error.code, 400))

    @backend.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method == "POST":
            return _log_in(site, request.form.get("password", ""))
        return redirect(url_for("admin.overview"), 303) if g.logged_in else _login_form(None, 200)

    @backend.post("/logout")
    def logout() -> ResponseReturnValue:
        site.store.values.set(_ended_key(), "1")  # so that a copy of the cookie is of no use either
        _forget_all_but_the_language()
        return redirect(url_for("admin.login"), 303)

    @backend.post("/password")
    def replace_password() -> ResponseReturnValue:
        password, g.logged_in = reset_password(site), False
        return render_template("admin/password.html", password=password)

    @backend.before_app_request
    def lead_back() -> ResponseReturnValue | None:
        """A mistyped address belongs to no blueprint, so the editor would get the API's JSON."""
        is_lost = isinstance(request.routing_exception, NotFound | MethodNotAllowed)
        if is_lost and request.path.startswith("/admin/") and _is_opening_a_page():
            flash(_("There is no page at this address."), "warning")
            return redirect(url_for("admin.overview"), 303)
        return None


def _is_opening_a_page() -> bool:
    return request.method == "GET" and request.accept_mimetypes.best == "text/html"


def _log_in(site: Site, attempt: str) -> ResponseReturnValue:
    hit = site.store.rates.hit
    wait = hit(f"admin_login:{address_key(site)}", *ATTEMPTS_PER_ADDRESS) or hit("admin_login", *ATTEMPTS_IN_ALL)
    if seconds := math.ceil(wait):
        page, status = _login_form(
            _("Too many attempts. Try again in %(seconds)s seconds.") % {"seconds": seconds}, 429
        )
        return page, status, {"Retry-After": str(seconds)}
    stamp = stamp_if_right(site, attempt)
    if stamp is None:
        return _login_form(_("That is not the password."), 403)
    page = session.get("wanted") or url_for("admin.overview")
    _forget_all_but_the_language()
    session.update(login=secrets.token_hex(16), stamp=stamp, until=time.time() + LOGIN_SECONDS)
    return redirect(page, 303)


def _query() -> str:
    return f"?{urlencode(request.args)}" if request.args else ""


def _forget_all_but_the_language() -> None:
    for key in session.keys() - {"language"}:
        del session[key]


def _is_logged_in(site: Site) -> bool:
    return (
        session.get("until", 0) > time.time()
        and secrets.compare_digest(session["stamp"], current_stamp(site))
        and not site.store.values.get(_ended_key())
    )


def _ended_key() -> str:
    return f"admin_login_ended:{session['login']}"


def _is_valid(csrf_token: str | None) -> bool:
    try:
        validate_csrf(csrf_token, time_limit=LOGIN_SECONDS)
    except ValidationError:
        return False
    return True


def _login_form(problem: str | None, status: int) -> tuple[str, int]:
    return render_template("admin/login.html", problem=problem), status


def _notice(heading: str, text: str, status: int) -> tuple[str, int]:
    return render_template("admin/notice.html", heading=heading, text=text), status
