"""Telling visitors apart by address, behind proxies too."""

import functools
import hmac
import ipaddress
import logging
import re
from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import request
from werkzeug.middleware.proxy_fix import ProxyFix

from deskbell.site import Site

PATH_PREFIX = re.compile(r"(/[\w.~-]+)+", re.ASCII)


def behind_proxies(app: WSGIApplication, trusted: int | None, public_url: str | None = None) -> WSGIApplication:
    """Believe `trusted` proxies' headers; by default one proxy's if the peer is on this machine, else none."""
    nearest = 1 if trusted != 0 else 0
    proxied = ProxyFix(app, x_for=1 if trusted is None else trusted, x_proto=nearest, x_prefix=nearest)
    public_prefix = urlsplit(public_url or "").path

    @functools.cache
    def warn_once() -> None:
        logging.getLogger(__name__).warning(
            "Requests seem to come through a proxy on another machine, so all visitors share one address's limits. "
            "If so, set DESKBELL_TRUSTED_PROXIES."
        )

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        peer = _address(environ.get("REMOTE_ADDR"))
        is_trusted = trusted is not None or peer is None or peer.is_loopback  # None: a Unix socket
        if not is_trusted and peer and peer.is_private and "HTTP_X_FORWARDED_FOR" in environ:
            warn_once()
        # The prefix goes into links and redirects, so anything but a plain path is ignored.
        prefix = environ.pop("HTTP_X_FORWARDED_PREFIX", "").rstrip("/")
        if PATH_PREFIX.fullmatch(prefix):
            environ["HTTP_X_FORWARDED_PREFIX"] = prefix
        elif public_prefix and "HTTP_X_FORWARDED_FOR" in environ:
            environ["SCRIPT_NAME"] = public_prefix
        return (proxied if is_trusted else app)(environ, start_response)

    return dispatch


def address_key(site: Site) -> str:
    """Return a keyed hash of the visitor's address, since the address itself is never stored."""
    address = _address(request.remote_addr)
    # One IPv6 subscriber commonly gets a whole /56.
    packed = address.packed[:7] if address else b""
    return hmac.new(site.secret_key.encode(), b"address" + packed, "sha256").hexdigest()[:24]


def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", text or "")  # as some proxies write it
        address = ipaddress.ip_address(with_port[1] or with_port[2] if with_port else text or "")
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
