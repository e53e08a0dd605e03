from flask import Blueprint, render_template

from deskbell.site import Site


def add_routes(backend: Blueprint, site: Site) -> None:
    backend.add_url_rule("/settings", "settings", lambda **_: render_template("admin/base.html"))
