"""Turns an address as an editor types it into the origin that a browser sends."""

import ipaddress
import re
from urllib.parse import urlsplit

import idna

from deskbell.themes.report import Place, Report, quote

_DEFAULT_PORTS = {"http": 80, "https": 443}


def read_origins(addresses: list[str], place: Place, report: Report) -> tuple[str, ...]:
    origins = []
    for index, address in enumerate(address.strip() for address in addresses):
        origin = _origin_of(address)
        if origin is None:
            guess = "://" not in address and _origin_of(f"https://{address}")
            fix = f"Write each website in full, without wildcards: {quote(guess or 'https://example.org')}."
            report.error((*place, index), f"{quote(address)} is not an origin.", fix)
            continue
        if urlsplit(address).path.strip("/"):
            problem = "Browsers do not send the path, so the whole website is allowed."
            report.warning((*place, index), problem, f"Write {quote(origin)}.")
        origins.append(origin)
    return tuple(dict.fromkeys(origins))


def _origin_of(address: str) -> str | None:
    try:
        url = urlsplit(address)
        host, port = url.hostname or "", url.port
        if ":" in host:
            host = f"[{ipaddress.IPv6Address(host)}]"
        elif not host.isascii():
            host = idna.encode(host, uts46=True).decode()
        elif not re.fullmatch(r"[a-z0-9_.-]+", host):
            return None
    except ValueError:
        return None
    if url.scheme not in _DEFAULT_PORTS or "@" in url.netloc:
        return None
    return f"{url.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[url.scheme]) else f":{port}")
