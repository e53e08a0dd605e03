"""Builds the Flask application."""

import json
from pathlib import Path

from flask import Flask, Response, jsonify

from deskbell import themes
from deskbell.errors import StoreUnavailable
from deskbell.logs import configure_server_logging
from deskbell.service.operations import serving
from deskbell.site import Site
from deskbell.web import admin, api, metrics, origins, problems, sources, visitors, widget


def create_app(site: Site | Path | str | None = None) -> Flask:
    """The site is a directory; by default DESKBELL_SITE, else the current one."""
    site = site if isinstance(site, Site) else Site(site)
    configure_server_logging(site.settings.log_format)
    app = Flask(__name__, static_folder=None)
    serving.announce(site, app)
    proxied = visitors.behind_proxies(app.wsgi_app, site.settings.trusted_proxies, site.settings.public_url)
    app.wsgi_app = origins.quick_preflights(proxied, site)  # type: ignore[assignment]
    problems.register(app)
    app.register_blueprint(api.blueprint(site))
    app.register_blueprint(widget.blueprint(site))
    app.register_blueprint(sources.blueprint(site))
    admin.register(app, site)
    metrics.register(app, site)

    @app.get("/healthz")
    def health() -> tuple[Response, int]:
        try:
            unserved = site.named_queues() - site.store.consumers.served_queues()
        except StoreUnavailable:
            return jsonify(database=False, consumer=False), 503
        return jsonify(database=True, consumer=not unserved), 503 if unserved else 200

    @app.get("/conf.schema.json")
    def conf_schema() -> Response:
        return Response(json.dumps(themes.conf_schema(), indent=2), mimetype="application/schema+json")

    @app.after_request
    def no_sniffing(response: Response) -> Response:
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    site.store.database.close()  # a WSGI server may fork, and a connection must not cross that
    return app
