"""/metrics for Prometheus."""

import hmac

from flask import Flask, Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import NotFound, Unauthorized

from deskbell.site import Site


def register(app: Flask, site: Site) -> None:
    @app.get("/metrics")
    def metrics() -> Response:
        if not (token := site.settings.metrics_token):
            raise NotFound
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
            raise Unauthorized("Send the metrics token.", www_authenticate=WWWAuthenticate("bearer"))
        from deskbell.service.operations.metrics import exposition

        body, content_type = exposition(site)
        return Response(body, content_type=content_type, headers={"Cache-Control": "no-store"})
