"""The backend's one password: DESKBELL_ADMIN_PASSWORD, or a generated one of which only a hash is kept."""

import hmac
import secrets

from werkzeug.security import check_password_hash, generate_password_hash

from deskbell.errors import Refused
from deskbell.site import Site

_HASH_KEY = "admin_password_hash"
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # no look-alikes


def ensure_password(site: Site) -> str | None:
    """A new password if the site had none. Of processes that start together, exactly one gets it."""
    if site.settings.admin_password or site.store.values.get(_HASH_KEY):
        return None
    password = _generate()
    hashed = generate_password_hash(password)
    return password if site.store.values.set_default(_HASH_KEY, hashed) == hashed else None


def reset_password(site: Site) -> str:
    """Replace the generated password, which ends every login."""
    if site.settings.admin_password:
        raise Refused("bad_request", "The password comes from DESKBELL_ADMIN_PASSWORD. Change it there and restart.")
    password = _generate()
    site.store.values.set(_HASH_KEY, generate_password_hash(password))
    return password


def stamp_if_right(site: Site, attempt: str) -> str | None:
    """The stamp of the very password that `attempt` matched, so a reset meanwhile still ends the login."""
    credential = _credential(site)
    if site.settings.admin_password:
        right = hmac.compare_digest(_stamp(site, attempt), _stamp(site, credential))
    else:
        right = bool(credential) and check_password_hash(credential, attempt.strip())
    return _stamp(site, credential) if right else None


def current_stamp(site: Site) -> str:
    """Changes with the password and reveals nothing of it. A login holds while it carries this."""
    return _stamp(site, _credential(site))


def _credential(site: Site) -> str:
    return site.settings.admin_password or site.store.values.get(_HASH_KEY) or ""


def _stamp(site: Site, credential: str) -> str:
    message = f"admin password:{credential}".encode(errors="backslashreplace")
    return hmac.new(site.secret_key.encode(), message, "sha256").hexdigest()


def _generate() -> str:
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(4))
