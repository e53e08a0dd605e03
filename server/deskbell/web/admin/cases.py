from flask import Blueprint, render_template

from deskbell.site import Site


def add_routes(backend: Blueprint, site: Site) -> None:
    backend.add_url_rule("/tests", "cases", lambda **_: render_template("admin/base.html"))
    backend.add_url_rule("/tests/new/<run_id>", "new_case", lambda **_: render_template("admin/base.html"))
