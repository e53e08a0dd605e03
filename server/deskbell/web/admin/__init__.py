"""The backend at /admin, where editors see what their bots can do."""

import sys

from flask import Blueprint, Flask

from deskbell.site import Site
from deskbell.web.admin import access, formats, inbox, language
from deskbell.web.admin.conversations import pages as conversations
from deskbell.web.admin.knowledge import pages as knowledge
from deskbell.web.admin.overview import pages as overview
from deskbell.web.admin.password import ensure_password, reset_password
from deskbell.web.admin.saved_tests import pages as saved_tests
from deskbell.web.admin.settings import pages as settings
from deskbell.web.admin.tools import pages as tools

__all__ = ["ensure_password", "register", "reset_password"]


def register(app: Flask, site: Site) -> None:
    if password := ensure_password(site):
        print(f"The password for /admin, shown only this once: {password}", file=sys.stderr, flush=True)
    backend = Blueprint("admin", __name__, url_prefix="/admin", template_folder="templates", static_folder="static")
    access.protect(app, backend, site)
    language.add_routes(app, backend)
    formats.register(app)
    for page in (overview, inbox, conversations, settings, knowledge, tools, saved_tests):
        page.add_routes(backend, site)
    app.register_blueprint(backend)
