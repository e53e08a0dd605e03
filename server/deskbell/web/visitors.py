"""Telling visitors apart by address, behind proxies too."""

import hmac
import ipaddress
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import request
from werkzeug.middleware.proxy_fix import ProxyFix

from deskbell.site import Site


def behind_proxies(app: WSGIApplication, trusted: int | None) -> WSGIApplication:
    """Believe `trusted` proxies' headers; by default one proxy's if the peer is on this machine, else none."""
    proxied = ProxyFix(app, x_for=1 if trusted is None else trusted, x_proto=1 if trusted != 0 else 0)

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        peer = _address(environ.get("REMOTE_ADDR"))
        is_trusted = trusted is not None or peer is None or peer.is_loopback  # None: a Unix socket
        return (proxied if is_trusted else app)(environ, start_response)

    return dispatch


def address_key(site: Site) -> str:
    """Stands for the visitor's address, which is never stored."""
    address = _address(request.remote_addr)
    # One IPv6 connection commands a whole /64.
    packed = address.packed[:8] if address else b""
    return hmac.new(site.secret_key.encode(), b"address" + packed, "sha256").hexdigest()[:24]


def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text or "")
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
