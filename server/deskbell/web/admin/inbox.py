from flask import Blueprint, render_template

from deskbell.site import Site


def add_routes(backend: Blueprint, site: Site) -> None:
    backend.context_processor(lambda: {"count_waiting": site.store.handovers.count_waiting})
    backend.add_url_rule("/inbox", "inbox", lambda **_: render_template("admin/base.html"))
