"""The origin rule: only the server's own pages, and those a theme names, may use its bot."""

from collections.abc import Iterable

from flask import Response, g, request

from deskbell.errors import Refused
from deskbell.records.theme import Theme


def admit(themes: Iterable[Theme]) -> None:
    """Refuse the request unless one of these themes allows its origin."""
    origin = request.headers.get("Origin")
    is_own = request.headers.get("Sec-Fetch-Site") == "same-origin" or (origin or "").endswith(f"://{request.host}")
    if origin is None or is_own:
        return
    g.origin_refused = not any(origin in theme.origins for theme in themes)
    if g.origin_refused:
        raise Refused("origin_not_allowed", 'This site may not use this bot. Add it to "origins" in conf.json.')


def add_cors_headers(response: Response) -> Response:
    response.vary.add("Origin")
    origin = request.headers.get("Origin")
    # Errors hold nothing private, and the widget must read them. A refusal is readable only where the
    # widget meets it first, so that it can say why it does not work.
    if origin and (not g.get("origin_refused") or request.endpoint == "api.describe_theme"):
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        if request.method == "OPTIONS":
            response.headers["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE"
            response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type, Last-Event-ID"
            response.headers["Access-Control-Max-Age"] = "7200"
    return response
