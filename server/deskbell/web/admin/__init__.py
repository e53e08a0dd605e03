"""The backend at /admin, where editors see what their bots can do."""

import sys

from flask import Blueprint, Flask

from deskbell.site import Site
from deskbell.web.admin import (
    access,
    cases,
    conversations,
    formats,
    inbox,
    knowledge,
    language,
    overview,
    settings,
    tool_list,
)
from deskbell.web.admin.password import ensure_password, reset_password

__all__ = ["ensure_password", "register", "reset_password"]


def register(app: Flask, site: Site) -> None:
    if password := ensure_password(site):
        print(f"The password for /admin, shown only this once: {password}", file=sys.stderr, flush=True)
    backend = Blueprint("admin", __name__, url_prefix="/admin", template_folder="templates", static_folder="static")
    access.protect(app, backend, site)
    language.add_routes(app, backend)
    formats.register(app)
    for page in (overview, inbox, conversations, settings, knowledge, tool_list, cases):
        page.add_routes(backend, site)
    app.register_blueprint(backend)
